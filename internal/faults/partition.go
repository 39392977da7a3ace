package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("partition-node", injector{inject: partitionNode, needs: []string{"firewall", "client", "proxy"}})
}

// partitionScript cuts a node's only link to the others. Its pods still reach each other, and so does its kubelet.
const partitionScript = `
table=midflight_$$
address() {
  [[ $(ip -oneline address show dev eth0 scope global) =~ inet6?\ ([0-9a-f.:]+) ]] ||
    fail "the node has no address on eth0"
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
	script, err := a.startShells(c, []string{node}, partitionScript)
	if err != nil {
		return err
	}
	if err := a.isolateNode(ctx, c, script, func() []string { return nil }); err != nil {
		return err
	}
	a.Evidence = fmt.Sprintf("%s stopped answering connections from the control plane.", node)
	return nil
}

// isolateNode applies a script that cuts off one node, and confirms it from the control plane.
// killed is called during Undo, for the IDs of the containers that the script killed.
func (a *Active) isolateNode(ctx context.Context, c *clusters.Cluster, script shells, killed func() []string) error {
	node := script[0].node
	address, err := script.run(ctx, "address")
	if err != nil {
		return err
	}
	a.Pods, err = script.run(ctx, "pods")
	if err != nil {
		return err
	}
	dialer, err := a.startShells(c, c.Nodes()[:1], dialScript, address...)
	if err != nil {
		return err
	}
	expect := func(want, problem string) error {
		got, err := dialer.run(ctx, "observe")
		if err == nil && !slices.Equal(got, []string{want}) {
			return fmt.Errorf("node %s %s", node, problem)
		}
		return err
	}
	if err := expect("answered", "did not answer the control plane even before the fault"); err != nil {
		return err
	}
	a.awaitRecovery = func(ctx context.Context) error { return awaitNode(ctx, c, node, killed()) }
	if err := a.apply(ctx, script); err != nil {
		return err
	}
	return expect("silent", "still answers the control plane")
}

// awaitNode waits until a node that was cut off has a live kubelet, current routes and Ready system pods.
func awaitNode(ctx context.Context, c *clusters.Cluster, node string, killed []string) error {
	var heartbeatErr, routesErr error
	var waits sync.WaitGroup
	waits.Go(func() { heartbeatErr = awaitHeartbeat(ctx, c.Client(), node) })
	waits.Go(func() { routesErr = awaitRoutes(ctx, c, []string{node}) })
	waits.Wait()
	if err := errors.Join(heartbeatErr, routesErr); err != nil {
		return err
	}
	return awaitHealth(ctx, c.Client(), []string{node}, killed)
}
