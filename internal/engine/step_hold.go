package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// hold stops Deployments partway through a roll. Each is paused before the deployer changes it. One that is to be
// mixed is then let go with a minReadySeconds that outlasts the hold: its first new pod serves, but never counts as
// available, so the controller takes no further old pod away. Pausing it midway would race with the controller.
type hold struct {
	results.Skew
	// restore has the patch that gives each Deployment its own settings back.
	restore map[string]string
}

// deploymentKind is the middle of a workload's name, which is namespace/Kind/name.
const deploymentKind = "/Deployment/"

func (e *env) patchDeployment(ctx context.Context, workload, spec string) error {
	namespace, name, _ := strings.Cut(workload, deploymentKind)
	return e.objects.Patch(ctx, namespace, "deployments.apps/"+name, "merge", `{"spec":`+spec+`}`)
}

type pauseStep struct{}

func (pauseStep) run(ctx context.Context, e *env, planned plan.Step) error {
	ctx, cancel := e.withStepTimeout(ctx)
	defer cancel()
	skew := e.skewOf(planned)
	e.hop.hold = hold{Skew: skew, restore: map[string]string{}}
	for _, workload := range slices.Concat(skew.Mixed, skew.Old) {
		if !strings.Contains(workload, deploymentKind) {
			return fmt.Errorf("only a Deployment can be held, and %s is behind a target", workload)
		}
		if err := e.patchDeployment(ctx, workload, `{"paused":true}`); err != nil {
			return err
		}
		e.hop.hold.restore[workload] = `{"paused":false}`
	}
	return nil
}

// skewOf gives the workloads that a hold names, or else those behind the streams.
func (e *env) skewOf(planned plan.Step) (skew results.Skew) {
	workloads := func(names []string) (workloads []string) {
		for _, name := range names {
			name, namespace, _ := strings.Cut(name, ".")
			workloads = append(workloads, e.plan.NamespaceOr(namespace)+deploymentKind+name)
		}
		return workloads
	}
	wanted := e.plan.Stops[planned.Stop].Hop.Hold
	if len(wanted.Mixed)+len(wanted.Old) > 0 {
		return results.Skew{Mixed: workloads(wanted.Mixed), Old: workloads(wanted.Old)}
	}
	for _, stream := range e.plan.Streams {
		skew.Mixed = append(skew.Mixed, e.rollout.behind(e.plan.ServiceOf(stream.Target))...)
	}
	slices.Sort(skew.Mixed)
	return results.Skew{Mixed: slices.Compact(skew.Mixed)}
}

type mixStep struct{}

func (mixStep) run(ctx context.Context, e *env, planned plan.Step) error {
	// Everything that is not held moves first.
	if _, err := e.settle(ctx, planned, time.Second); err != nil {
		return err
	}
	mixed := e.hop.hold.Mixed
	lacksNewPod := func(workload string) bool { return !e.rollout.hasNewPod(workload) }
	return e.unlessStuck(ctx, planned, func(ctx context.Context) error {
		for _, workload := range mixed {
			if err := e.startOnePod(ctx, workload); err != nil {
				return err
			}
		}
		return interrupt.Until(ctx, 50*time.Millisecond, func() bool { return !slices.ContainsFunc(mixed, lacksNewPod) })
	})
}

func (e *env) startOnePod(ctx context.Context, workload string) error {
	const (
		secondsInAWeek = 7 * 24 * 3600
		resumePatch    = `{"paused":false,"minReadySeconds":%d,"progressDeadlineSeconds":%d}`
	)
	namespace, name, _ := strings.Cut(workload, deploymentKind)
	minReady, deadline, err := e.objects.RolloutSettings(ctx, namespace, name)
	if err != nil {
		return err
	}
	e.hop.hold.restore[workload] = fmt.Sprintf(resumePatch, minReady, deadline)
	return e.patchDeployment(ctx, workload, fmt.Sprintf(resumePatch, secondsInAWeek, secondsInAWeek+1))
}

type skewStep struct{}

func (skewStep) run(ctx context.Context, e *env, planned plan.Step) error {
	phase := e.hopPhase(planned.Stop)
	phase.Name, phase.Skew = results.PhaseSkew, &e.hop.hold.Skew
	if budget := e.plan.Stops[planned.Stop].Hop.Hold.Budget; budget != nil {
		phase.Budget = plan.DescribeBudget(budget)
	}
	e.Enter(phase)
	if err := interrupt.Sleep(ctx, planned.For); err != nil {
		return err
	}
	e.Enter(e.hopPhase(planned.Stop))
	return nil
}

type resumeStep struct{}

func (resumeStep) run(ctx context.Context, e *env, _ plan.Step) error {
	ctx, cancel := e.withStepTimeout(ctx)
	defer cancel()
	for workload, spec := range e.hop.hold.restore {
		if err := e.patchDeployment(ctx, workload, spec); err != nil {
			return err
		}
		delete(e.hop.hold.restore, workload)
	}
	return nil
}
