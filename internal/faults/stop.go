package faults

import (
	"context"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("stop-node", injector{inject: stopNode, needs: []string{"containerd", "firewall", "client", "proxy"}})
}

// stopScript does what a power cut does, from inside: the node falls silent, every container dies, and the kubelet
// starts afresh on undo. Stopping the node's container instead could give its address away, and would end the
// tracing of connections on it. The kubelet gets SIGSTOP, because its supervisor would replace a dead one.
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

func stopNode(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	node := spec.Victim.Node
	script, err := a.startShells(c, []string{node}, stopScript)
	if err != nil {
		return err
	}
	if _, err := script.run(ctx, "prepare"); err != nil {
		return err
	}
	var killed []string
	if err := a.isolateNode(ctx, c, script, func() []string { return killed }); err != nil {
		return err
	}
	killed, err = script.run(ctx, "killed")
	if err != nil {
		return err
	}
	if _, err := awaitState(ctx, script, "node "+node, "gone"); err != nil {
		return err
	}
	a.Evidence = node + " stopped answering connections from the control plane, " +
		"and the processes of all its pods were gone."
	return nil
}
