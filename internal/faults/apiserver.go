package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/interrupt"
)

func init() {
	register("apiserver-outage", injector{inject: freezeAPIServer, needs: []string{"containerd", "freezer"}})
}

// apiSilence is how long a request must go unanswered to show that the frozen process was the API server.
const apiSilence = 300 * time.Millisecond

// apiServerScript freezes the API server, so requests wait and none is refused. The kubelet replaces a container
// whose liveness probe keeps failing, so a second process freezes each successor until the pipe to it closes.
const apiServerScript = freezeScript + `
apply() {
  to_each pause
  exec {keeper}> >(
    while read -r -t 1 || (($? > 128)); do
      [[ $(states) == *frozen* ]] || { pids=() && choose "$filter" RUNNING && to_each pause; } || true
    done >/dev/null 2>&1
    thaw
  )
  keeper_pid=$!
}
undo() {
  [[ -z ${keeper-} ]] || { exec {keeper}>&- && wait "$keeper_pid" || return; }
  thaw
}
`

func freezeAPIServer(ctx context.Context, c *clusters.Cluster, _ Spec, a *Active) error {
	api := c.Client().Discovery().RESTClient()
	a.awaitRecovery = func(ctx context.Context) error {
		err := interrupt.Poll(ctx, recoveryTimeout, func(ctx context.Context) error {
			return api.Get().AbsPath("/readyz").Do(ctx).Error()
		})
		if err != nil {
			return err
		}
		return awaitHealth(ctx, c.Client(), c.Nodes(), nil)
	}
	cluster := layoutOf(c)
	controlPlanes := cluster.reachable[:len(cluster.reachable)-len(cluster.workers())]
	_, err := a.changeContainers(ctx, c, containerChange{
		nodes: controlPlanes, script: apiServerScript, filter: systemFilter("kube-apiserver"),
		owner: "kube-apiserver", want: "frozen",
	})
	if err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, apiSilence)
	defer cancel()
	_, err = api.Get().AbsPath("/version").DoRaw(brief)
	if err == nil {
		return errors.New("the API server still answers, although kube-apiserver is frozen")
	}
	a.Evidence = fmt.Sprintf("The kernel reported kube-apiserver as frozen, and a request got no answer in %s.",
		apiSilence)
	return context.Cause(ctx)
}
