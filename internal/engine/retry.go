package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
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

// deployFailure is a failed call of the deployer, with the facts that can tie it to a fault.
type deployFailure struct {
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

// recoverFromFaults does what a person would, for as long as a fault explains the latest failure: it unlocks the
// release, and makes the retry unless that is nil. It returns the failure that no fault explains.
func (e *env) recoverFromFaults(ctx context.Context, failure *deployFailure, retry deployCall) error {
	// A failed retry is recorded against the fault that it was recovering from.
	latestCulprit := -1
	for failure != nil {
		culprit, isExplained := e.culpritOf(ctx, *failure)
		if isExplained {
			latestCulprit = culprit
		}
		if latestCulprit >= 0 {
			record := results.HelmError{Fault: latestCulprit, Explained: isExplained, Message: failure.err.Error()}
			e.Event(results.Event{At: failure.came.Sub(e.Start()), HelmError: &record})
		}
		if !isExplained {
			return failure.err
		}
		e.Say(fmt.Sprintf("%s made Helm fail, so the run recovers: %v", e.Run.Faults[culprit].Kind, failure.err))
		failure = e.attempt(ctx, e.unlock)
		if failure == nil && retry != nil {
			failure = e.attempt(ctx, retry)
		}
	}
	return nil
}

func (e *env) unlock(ctx context.Context) (deploy.Applied, error) {
	release := e.hop.moved[len(e.hop.moved)-1]
	if history, hasHistory := e.deployers[release].(deploy.RollBacker); hasHistory {
		return history.Unlock(ctx, e.hop.revisions[release])
	}
	return deploy.Applied{}, nil
}

// culpritOf waits until every fault is lifted, since one may be confirmed only after the deployer has failed of it.
func (e *env) culpritOf(ctx context.Context, failure deployFailure) (index int, found bool) {
	faults := e.hop.faults
	if ctx.Err() != nil || faults.awaitLifted(ctx) != nil {
		return 0, false
	}
	if errors.Is(failure.err, deploy.ErrKilled) {
		fault, found := faults.interruption()
		return fault.index, found
	}
	return faults.takeCulprit(failure)
}

// takeCulprit returns the index of a fault that explains a failure. A fault explains one failure at most.
func (h *hopFaults) takeCulprit(failure deployFailure) (index int, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := slices.IndexFunc(h.struck, func(s strike) bool { return s.explains(failure) })
	if at < 0 {
		return 0, false
	}
	index = h.struck[at].index
	h.struck = slices.Delete(h.struck, at, at+1)
	return index, true
}

// explains reports whether the fault, by its kind, its victims and its time, could have caused the failure.
func (s strike) explains(f deployFailure) bool {
	kind := catalogue.Of(s.kind)
	clusterWide := kind.Scope == catalogue.Cluster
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
		return s.feltSince(f.began) && (kind.Breaks == catalogue.KubeProxy || s.hit(f.webhooks...))
	case errors.Is(f.err, deploy.ErrRejected):
		return false
	}
	return f.obstacles.APIServer && kind.Breaks == catalogue.APIServer && s.feltSince(f.began)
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

// attempt makes one call of the deployer. It returns nil if that went well.
func (e *env) attempt(ctx context.Context, call deployCall) *deployFailure {
	began := time.Now()
	applied, err := e.callDeployer(ctx, call)
	if err == nil {
		return nil
	}
	failure := &deployFailure{
		err: err, began: began, came: time.Now(), obstacles: applied.Obstacles, chart: e.plan.ChartWorkloads(),
	}
	for _, service := range applied.Obstacles.Webhooks {
		failure.webhooks = append(failure.webhooks, e.rollout.behind(service)...)
	}
	for _, hook := range applied.Hooks {
		if hook.Outcome == "Failed" {
			failure.hook = e.describeHook(hook)
		}
	}
	return failure
}

func (e *env) describeHook(hook deploy.Hook) *failedHook {
	pods := e.rollout.everSeen()
	var found *failedHook
	for _, pod := range pods {
		if pod.Group() != pod.Namespace+"/"+hook.Kind+"/"+hook.Name {
			continue
		}
		if found == nil {
			found = &failedHook{Hook: hook, own: pod.Group()}
		}
		for _, other := range pods {
			if e.connected(pod.IP, other.IP) {
				found.called = append(found.called, other.Group())
			}
		}
	}
	return found
}
