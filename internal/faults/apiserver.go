package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("apiserver-outage", injector{inject: freezeAPIServer, needs: []string{"containerd", "freezer"}})
}

// apiSilence is how long a request must go unanswered. The kernel's word is the proof; this shows that it was the right process.
const apiSilence = 300 * time.Millisecond

// apiServerScript freezes the API server, so requests wait and none is refused. Once its liveness probe has failed for long, the
// kubelet replaces the container, so a second process freezes each successor until the pipe to it closes.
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
	a.settle = func(ctx context.Context) error {
		err := await(ctx, func(ctx context.Context) error { return api.Get().AbsPath("/readyz").Do(ctx).Error() })
		if err != nil {
			return err
		}
		return awaitHealth(ctx, c.Client(), c.Nodes(), nil)
	}
	f := factsOf(c)
	controlPlanes := f.reachable[:len(f.reachable)-len(f.workers())]
	if _, err := a.changeContainers(ctx, c, controlPlanes, apiServerScript, systemFilter("kube-apiserver"), "kube-apiserver", "frozen"); err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, apiSilence)
	defer cancel()
	if _, err := api.Get().AbsPath("/version").DoRaw(brief); err == nil {
		return errors.New("the API server still answers")
	}
	a.Evidence = fmt.Sprintf("The kernel reported kube-apiserver as frozen, and a request got no answer in %s.", apiSilence)
	return context.Cause(ctx)
}
