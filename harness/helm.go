package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/release"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func (r *runner) helmOptions() release.Options {
	return release.Options{Wait: r.leg.Helm.Wait, Reuse: r.leg.Helm.Reuse, Timeout: r.leg.Timing.Timeout}
}

func (r *runner) recordHooks(hooks []release.Hook, err error) error {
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
	r.laterIfShared(r.helm.Uninstall)
	return r.recordHooks(r.helm.Install(ctx, r.stops[0].chart, r.stops[0].values, r.helmOptions()))
}

// move has Helm make a hop, and does what a person would if a fault gets in its way.
func (r *runner) move(ctx context.Context, step scenarios.Step) (err error) {
	// A rollback goes to where the hop before it began.
	backTo, to := r.revision, r.stops[step.Stop]
	if r.revision, err = r.helm.LastDeployed(); err != nil {
		return err
	}
	r.moved = step.Stop
	attempt := func() error { return r.recordHooks(r.helm.Upgrade(ctx, to.chart, to.values, r.helmOptions())) }
	if step.Kind == scenarios.Rollback {
		attempt = func() error { return r.recordHooks(r.helm.Rollback(ctx, backTo, r.helmOptions())) }
	}
	hopFaults := r.plan.Stops[step.Stop].Hop.Faults
	interrupt := slices.IndexFunc(hopFaults, func(f scenarios.Fault) bool { return f.Kind == scenarios.InterruptHelm })
	r.chaos.signal(scenarios.UpgradeStarted)
	if interrupt >= 0 {
		err = r.upgradeAndKill(ctx, step.Stop, hopFaults[interrupt])
	} else {
		err = attempt()
	}
	if err != nil && ctx.Err() == nil && r.chaos.count() > 0 {
		r.say("Helm did not finish under the fault, so the run recovers: " + err.Error())
		giveUp := errors.Is(err, release.ErrKilled) && hopFaults[interrupt].Recover == "rollback"
		if err = r.unlock(ctx); err == nil && !giveUp {
			err = attempt()
		}
	}
	if err == nil {
		r.chaos.signal(scenarios.HelmReturned)
	}
	return err
}

// unlock rolls a pending release back, since Helm refuses anything else until then.
func (r *runner) unlock(ctx context.Context) error {
	if err := r.chaos.awaitLifted(ctx); err != nil {
		return err
	}
	status, _, err := r.helm.Status()
	if err != nil || !strings.HasPrefix(status, "pending") {
		return err
	}
	return r.recordHooks(r.helm.Rollback(ctx, r.revision, r.helmOptions()))
}

const pendingUpgrade = "pending-upgrade"

// upgradeAndKill runs the upgrade in a process of its own, and kills that when the fault's event comes.
func (r *runner) upgradeAndKill(ctx context.Context, stop int, fault scenarios.Fault) error {
	options := r.helmOptions()
	options.Wait = true // or Helm would be gone before any pod had moved
	child, err := r.helm.StartUpgrade(ctx, r.cluster.Kubeconfig(), r.stops[stop].chart, r.stops[stop].values, options)
	if err != nil {
		return err
	}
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
		child.Kill()
	}()
	outcome := r.recordHooks(child.Wait())
	ended()
	at, tried := <-killed
	record := results.Fault{Victim: "Release/" + r.plan.Release, Index: slices.IndexFunc(r.record.Faults, func(f results.PlannedFault) bool {
		return f.Hop == stop && f.Kind == scenarios.InterruptHelm
	})}
	switch status, revision, err := r.helm.Status(); {
	case !tried || !errors.Is(outcome, release.ErrKilled):
		r.faultUnconfirmed(record, fault, errors.New("the upgrade had ended before its moment came"))
	case err != nil || status != pendingUpgrade:
		r.faultUnconfirmed(record, fault, errors.Join(fmt.Errorf("the release was left %q", status), err))
	default:
		r.faultConfirmed(record, fault, at, fmt.Sprintf("Helm's process was killed, and left revision %d %s.", revision, status))
		r.recorder.Event(results.Event{At: at, Fault: &results.Fault{Index: record.Index, State: results.FaultLifted}})
	}
	return outcome
}

// restart does what `kubectl rollout restart` does, to every workload of the chart.
func (r *runner) restart(ctx context.Context, stop int) error {
	objects, err := release.NewObjects(r.cluster.RESTConfig(), r.plan.Namespace)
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
