package faults

import (
	"context"
	"fmt"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("kill-pod", injector{inject: killPod, needs: []string{"containerd"}})
}

const killScript = containerFunctions + `
filter=$1
prepare() { choose "$filter" 'RUNNING PAUSED'; states; }
apply() { to_each kill --all --signal SIGKILL; }
undo() { :; }
`

// killPod spares the pod's sandbox, so that the pod keeps its address.
func killPod(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	v := spec.Victim
	count, err := a.changeContainers(ctx, c, containerChange{
		nodes: []string{v.Node}, script: killScript, filter: v.filter("container"), owner: "pod " + v.name(), want: "gone",
	})
	if err != nil {
		return err
	}
	a.Pods = []string{v.UID}
	a.Evidence = fmt.Sprintf("The processes of pod %s (%s) were gone from %s after SIGKILL.",
		v.name(), plural(count, "container"), v.Node)
	// A kill cannot be undone, so this only closes the shell.
	return a.Undo(ctx)
}
