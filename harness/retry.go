package harness

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helm3"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/results"
)

// podAftermath is how long a pod can take to serve again once its fault is over.
const podAftermath = 30 * time.Second

// strike is a fault that took effect and has since been undone.
type strike struct {
	index       int // into the run's faults
	kind        string
	from, until time.Time
	pods        []*results.Pod
}

// helmFailure is a failed call of Helm, with the facts that can tie it to a fault.
type helmFailure struct {
	err         error
	began, came time.Time
	obstacles   deploy.Obstacles
	// hook is the one that failed, if it got as far as to have a pod.
	hook *failedHook
	// These are workloads, as namespace/Kind/name: those behind the webhooks that were silent, and the chart's own.
	webhooks, chart []string
}

type failedHook struct {
	deploy.Hook
	// own is the workload of its pods, and called holds those to which they opened a connection.
	own    string
	called []string
}

// explains reports whether the fault, by its kind, its victims and its time, could have caused the failure.
func (s strike) explains(f helmFailure) bool {
	traits := catalogue.Of(s.kind)
	clusterWide := traits.Scope == catalogue.Cluster
	switch {
	case s.from.After(f.came):
		return false
	case f.hook != nil && s.hit(f.hook.own):
		return true
	case errors.Is(f.err, deploy.ErrTimedOut):
		// What still hangs after the fault has gone hangs for a reason of its own.
		holdsUp := clusterWide || s.hit(f.chart...) || (f.hook != nil && s.hit(f.hook.called...))
		return holdsUp && !s.until.Before(f.came)
	case f.hook != nil:
		return s.feltSince(f.hook.Started) && (clusterWide || s.hit(f.hook.called...))
	case len(f.obstacles.Webhooks) > 0:
		// The API server dials a webhook's cluster IP, so it needs kube-proxy and no DNS.
		return s.feltSince(f.began) && (traits.Breaks == catalogue.KubeProxy || s.hit(f.webhooks...))
	case errors.Is(f.err, deploy.ErrRejected):
		return false
	}
	return f.obstacles.APIServer && traits.Breaks == catalogue.APIServer && s.feltSince(f.began)
}

func (s strike) hit(workloads ...string) bool {
	return slices.ContainsFunc(s.pods, func(pod *results.Pod) bool { return slices.Contains(workloads, pod.Group()) })
}

func (s strike) feltSince(since time.Time) bool {
	if len(s.pods) > 0 {
		since = since.Add(-podAftermath)
	}
	return !s.until.Before(since)
}

// callHelm makes one attempt. It returns nil if that went well.
func (r *runner) callHelm(act helmCall) *helmFailure {
	failure := &helmFailure{began: time.Now(), chart: r.chartWorkloads()}
	var hooks []deploy.Hook
	failure.obstacles, failure.err = r.helm.WithObstacles(func(helm *helm3.Client) (err error) {
		hooks, err = act(helm)
		return r.recordHooks(hooks, err)
	})
	if failure.err == nil {
		return nil
	}
	failure.came = time.Now()
	for _, service := range failure.obstacles.Webhooks {
		failure.webhooks = append(failure.webhooks, r.rollout.behind(service)...)
	}
	for _, hook := range hooks {
		if hook.Outcome == "Failed" {
			failure.hook = r.describeHook(hook)
		}
	}
	return failure
}

func (r *runner) describeHook(hook deploy.Hook) *failedHook {
	pods := r.rollout.everSeen()
	var found *failedHook
	for _, pod := range pods {
		if pod.Group() != pod.Namespace+"/"+hook.Kind+"/"+hook.Name {
			continue
		}
		if found == nil {
			found = &failedHook{Hook: hook, own: pod.Group()}
		}
		for _, other := range pods {
			if r.routes.connected(pod.IP, other.IP) {
				found.called = append(found.called, other.Group())
			}
		}
	}
	return found
}

// takeCulprit returns the index of a fault that explains a failure. A fault explains one failure at most.
func (c *chaos) takeCulprit(failure helmFailure) (index int, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.IndexFunc(c.struck, func(s strike) bool { return s.explains(failure) })
	if at < 0 {
		return 0, false
	}
	index = c.struck[at].index
	c.struck = slices.Delete(c.struck, at, at+1)
	return index, true
}

// interruptIndex is the place of a hop's interrupt-helm among the run's faults.
func (r *runner) interruptIndex(stop int) int {
	return slices.IndexFunc(r.record.Faults, func(f results.PlannedFault) bool {
		return f.Hop == stop && f.Kind == catalogue.InterruptHelm
	})
}

// connected reports whether one address was seen to open a connection to another.
func (r *routes) connected(from, to string) bool {
	client, clientErr := netip.ParseAddr(from)
	server, serverErr := netip.ParseAddr(to)
	r.mu.Lock()
	defer r.mu.Unlock()
	return clientErr == nil && serverErr == nil && r.links[[2]netip.Addr{client, server}]
}
