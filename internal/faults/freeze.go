package faults

import (
	"context"
	"fmt"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("freeze-pod", injector{inject: freezePod, needs: []string{"containerd", "freezer"}})
}

const freezeScript = containerFunctions + `
filter=$1
prepare() { choose "$filter" RUNNING; states; }
apply() { to_each pause; }
undo() { thaw; }
`

func freezePod(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	v := spec.Victim
	count, err := a.changeContainers(ctx, c, containerChange{
		nodes: []string{v.Node}, script: freezeScript, filter: v.filter("container"),
		owner: "pod " + v.name(), want: "frozen",
	})
	if err != nil {
		return err
	}
	a.Pods = []string{v.UID}
	a.Evidence = fmt.Sprintf("The kernel of %s reported pod %s (%s) as frozen.",
		v.Node, v.name(), plural(count, "container"))
	return nil
}
