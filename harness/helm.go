package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helm3"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func (r *runner) helmOptions() helm3.Options {
	return helm3.Options{Wait: r.leg.Helm.Wait, Reuse: r.leg.Helm.Reuse, Timeout: r.leg.Timing.Timeout}
}

func (r *runner) recordHooks(hooks []deploy.Hook, err error) error {
	for _, hook := range hooks {
		record := &results.Hook{Name: hook.Name, Kind: hook.Kind, Events: hook.Events, Outcome: hook.Outcome, From: hook.Started.Sub(r.recorder.Start()), To: r.recorder.Now()}
		if !hook.Ended.IsZero() {
			record.To = hook.Ended.Sub(r.recorder.Start())
		}
		r.recorder.Event(results.Event{Hook: record})
	}
	return err
}

func (r *runner) install(ctx context.Context) error {
	r.recordRendered()
	return r.recordHooks(r.helm.Install(ctx, r.stops[0].chart, r.stops[0].values, r.helmOptions()))
}

func (r *runner) recordRendered() {
	rendered := results.Rendered{HelmRelease: r.plan.Namespace + "/" + r.plan.Release, Workloads: r.chartWorkloads()}
	r.recorder.Event(results.Event{Rendered: &rendered})
}

var podMakingKinds = slices.Concat(workloadKinds, []string{"Job", "CronJob", "ReplicaSet", "Rollout"})

// chartWorkloads names what makes pods in any of the run's releases, as namespace/Kind/name.
func (j *Job) chartWorkloads() []string {
	var names []string
	for _, stop := range j.stops {
		for _, object := range stop.rendered {
			if slices.Contains(podMakingKinds, object.GetKind()) {
				names = append(names, j.namespaceOr(object.GetNamespace())+"/"+object.GetKind()+"/"+object.GetName())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// helmCall is one action of Helm's, which can be made again.
type helmCall func(*helm3.Client) ([]deploy.Hook, error)

// move has Helm make a hop, and does what a person would if a fault gets in its way.
func (r *runner) move(ctx context.Context, step scenarios.Step) (err error) {
	// A rollback goes to where the hop before it began.
	backTo, to := r.revision, r.stops[step.Stop]
	r.revision, err = r.helm.LastDeployed()
	if err != nil {
		return err
	}
	r.moved = step.Stop
	hop := func(helm *helm3.Client) ([]deploy.Hook, error) {
		if step.Kind == scenarios.Rollback {
			return helm.Rollback(ctx, backTo, r.helmOptions())
		}
		return helm.Upgrade(ctx, to.chart, to.values, r.helmOptions())
	}
	first, again := hop, helmCall(hop)
	for _, fault := range r.plan.Stops[step.Stop].Hop.Faults {
		if fault.Kind != catalogue.InterruptHelm {
			continue
		}
		first = func(*helm3.Client) ([]deploy.Hook, error) { return r.upgradeAndKill(ctx, step.Stop, fault) }
		if fault.Recover == "rollback" {
			again = nil
		}
	}
	r.chaos.signal(scenarios.UpgradeStarted)
	if err := r.recoverFromFaults(ctx, step.Stop, r.callHelm(first), again); err != nil {
		return err
	}
	r.chaos.signal(scenarios.HelmReturned)
	return nil
}

// recoverFromFaults calls Helm again for as long as a fault explains its latest failure, and returns the failure that
// none does. If again is nil, it only rolls a pending release back.
func (r *runner) recoverFromFaults(ctx context.Context, stop int, failure *helmFailure, again helmCall) error {
	recoveringFrom := -1
	for failure != nil {
		record := results.HelmError{Fault: recoveringFrom, Message: failure.err.Error()}
		if culprit, found := r.culpritOf(ctx, stop, *failure); found {
			record.Fault, record.Explained = culprit, true
		}
		if record.Fault >= 0 {
			r.recorder.Event(results.Event{At: failure.came.Sub(r.recorder.Start()), HelmError: &record})
		}
		if !record.Explained {
			return failure.err
		}
		recoveringFrom = record.Fault
		r.say(fmt.Sprintf("%s made Helm fail, so the run recovers: %v", r.record.Faults[record.Fault].Kind, failure.err))
		failure = r.callHelm(func(helm *helm3.Client) ([]deploy.Hook, error) { return r.unlock(ctx, helm) })
		if failure == nil && again != nil {
			failure = r.callHelm(again)
		}
	}
	return nil
}

// culpritOf waits until every fault is lifted, since one may be confirmed only after Helm has failed of it.
func (r *runner) culpritOf(ctx context.Context, stop int, failure helmFailure) (index int, found bool) {
	if ctx.Err() != nil || r.chaos.awaitLifted(ctx) != nil {
		return 0, false
	}
	if errors.Is(failure.err, deploy.ErrKilled) {
		return r.interruptIndex(stop), true
	}
	return r.chaos.takeCulprit(failure)
}

// unlock rolls a pending release back, since Helm refuses anything else until then.
func (r *runner) unlock(ctx context.Context, helm *helm3.Client) ([]deploy.Hook, error) {
	status, _, err := helm.Status()
	if err != nil || !strings.HasPrefix(status, "pending") {
		return nil, err
	}
	return helm.Rollback(ctx, r.revision, r.helmOptions())
}

const pendingUpgrade = "pending-upgrade"

// upgradeAndKill runs the upgrade and kills Helm when the fault's event comes.
func (r *runner) upgradeAndKill(ctx context.Context, stop int, fault scenarios.Fault) ([]deploy.Hook, error) {
	options := r.helmOptions()
	options.Wait = true // or Helm would be gone before any pod had moved
	kill := make(chan struct{})
	alive, ended := context.WithCancel(ctx)
	killed := make(chan time.Duration, 1)
	go func() {
		defer close(killed)
		select {
		case <-alive.Done():
			return
		case <-r.chaos.killHelm:
		}
		// At upgrade-started, Helm has yet to write the revision that it is to leave behind.
		for status := ""; status != pendingUpgrade && sleep(alive, 10*time.Millisecond) == nil; {
			status, _, _ = r.helm.Status()
		}
		killed <- r.recorder.Now()
		close(kill)
	}()
	hooks, outcome := r.helm.UpgradeUntil(ctx, kill, r.stops[stop].chart, r.stops[stop].values, options)
	ended()
	at, tried := <-killed
	record := results.Fault{Victim: "Release/" + r.plan.Release, Index: r.interruptIndex(stop)}
	switch status, revision, err := r.helm.Status(); {
	case !tried || !errors.Is(outcome, deploy.ErrKilled):
		r.faultUnconfirmed(record, fault, errors.New("the upgrade had ended before its moment came"))
	case err != nil || status != pendingUpgrade:
		r.faultUnconfirmed(record, fault, errors.Join(fmt.Errorf("the release was left %q", status), err))
	default:
		r.faultConfirmed(record, fault, at, fmt.Sprintf("Helm was killed, and left revision %d %s.", revision, status))
		r.recorder.Event(results.Event{At: at, Fault: &results.Fault{Index: record.Index, State: results.FaultLifted}})
	}
	return hooks, outcome
}

// restart does what `kubectl rollout restart` does, to every workload of the chart.
func (r *runner) restart(ctx context.Context, stop int) error {
	objects, err := apply.NewObjects(r.helm.RESTConfig(), r.plan.Namespace)
	if err != nil {
		return err
	}
	r.chaos.signal(scenarios.UpgradeStarted)
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339Nano))
	for _, object := range r.stops[stop].rendered {
		if _, isHook := object.GetAnnotations()["helm.sh/hook"]; isHook || object.GetKind() == "Pod" || !slices.Contains(workloadKinds, object.GetKind()) {
			continue
		}
		if err := objects.Patch(ctx, strings.ToLower(object.GetKind())+"/"+object.GetName(), r.namespaceOr(object.GetNamespace()), "merge", patch); err != nil {
			return err
		}
	}
	return nil
}
