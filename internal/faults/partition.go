package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("stop-node", injector{inject: stopNode, needs: []string{"containerd", "firewall", "client", "proxy"}})
	register("partition-node", injector{inject: partitionNode, needs: []string{"firewall", "client", "proxy"}})
}

// partitionScript cuts a node's only link to the others. Its pods still reach each other, and so does its kubelet.
const partitionScript = `
table=midflight_$$
address() {
  [[ $(ip -oneline address show dev eth0 scope global) =~ inet6?\ ([0-9a-f.:]+) ]] || fail "the node has no address on eth0"
  echo "${BASH_REMATCH[1]}"
}
pods() { ls /var/lib/kubelet/pods; }
cut_link() {
  nft "table inet $table {
    chain arriving { type filter hook prerouting priority raw; iifname eth0 drop; }
    chain leaving { type filter hook postrouting priority raw; oifname eth0 drop; }
  }"
}
mend_link() { nft "add table inet $table; delete table inet $table"; }
apply() { cut_link; }
undo() { mend_link; }
`

// stopScript does what a power cut does, from inside: the node falls silent, every container dies, and the kubelet
// starts afresh on undo. Stopping the node's container instead could give its address away, and would end the
// tracing of connections on it. The kubelet is held stopped, because its supervisor would replace a dead one.
const stopScript = containerFunctions + partitionScript + `
prepare() {
  kubelet=$(pgrep --oldest -x kubelet) || fail "the node runs no kubelet"
  ! grep -q '^State:\s*T' "/proc/$kubelet/status" || fail "the node is stopped already"
}
apply() {
  cut_link
  kill -STOP "$kubelet"
  choose 'labels."io.cri-containerd.kind"' 'RUNNING PAUSED'
  to_each kill --all --signal SIGKILL
}
killed() { echo "${!pids[@]}"; }
undo() {
  kill -KILL "$kubelet"
  mend_link
}
`

// dialScript prints whether an address answers a connection, with a refusal if need be, within 0.3 s of the dial.
const dialScript = `
address=$1
observe() {
  local dialer
  exec 3< <(echo $BASHPID; true 2>/dev/null <>"/dev/tcp/$address/10250" || true; echo)
  read -r dialer <&3
  if read -r -t 0.3 <&3; then echo answered; else kill "$dialer" 2>/dev/null || true; echo silent; fi
}
`

func partitionNode(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	node := spec.Victim.Node
	held, err := a.hold(c, []string{node}, partitionScript)
	if err != nil {
		return err
	}
	if err := a.silence(ctx, c, held, func() []string { return nil }); err != nil {
		return err
	}
	a.Evidence = fmt.Sprintf("%s stopped answering connections from the control plane.", node)
	return nil
}

func stopNode(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	node := spec.Victim.Node
	held, err := a.hold(c, []string{node}, stopScript)
	if err != nil {
		return err
	}
	if _, err := held.ask(ctx, "prepare"); err != nil {
		return err
	}
	var dead []string
	if err := a.silence(ctx, c, held, func() []string { return dead }); err != nil {
		return err
	}
	if dead, err = held.ask(ctx, "killed"); err != nil {
		return err
	}
	if _, err := awaitState(ctx, held, node, "gone"); err != nil {
		return err
	}
	a.Evidence = fmt.Sprintf("%s stopped answering connections from the control plane, and the processes of all its pods were gone.", node)
	return nil
}

// silence applies a script that cuts off one node, and confirms it from the control plane.
func (a *Active) silence(ctx context.Context, c *clusters.Cluster, held shells, dead func() []string) error {
	node := held[0].node
	address, err := held.ask(ctx, "address")
	if err != nil {
		return err
	}
	if a.Pods, err = held.ask(ctx, "pods"); err != nil {
		return err
	}
	witness, err := a.hold(c, c.Nodes()[:1], dialScript, address...)
	if err != nil {
		return err
	}
	expect := func(want, complaint string) error {
		heard, err := witness.ask(ctx, "observe")
		if err == nil && !slices.Equal(heard, []string{want}) {
			return fmt.Errorf("%s %s", node, complaint)
		}
		return err
	}
	if err := expect("answered", "did not answer the control plane even before the fault"); err != nil {
		return err
	}
	a.settle = func(ctx context.Context) error {
		err := errors.Join(each([]func() error{
			func() error { return awaitHeartbeat(ctx, c.Client(), node) },
			func() error { return awaitRoutes(ctx, c, []string{node}) },
		}, func(_ int, wait func() error) error { return wait() })...)
		if err != nil {
			return err
		}
		return awaitHealth(ctx, c.Client(), []string{node}, dead())
	}
	if err := a.apply(ctx, held); err != nil {
		return err
	}
	return expect("silent", "still answers the control plane")
}
