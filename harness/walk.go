package harness

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/observe"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// errDirtyBaseline needs no record of its own, since the verdict finds it in the samples.
var errDirtyBaseline = errors.New("the baseline is not clean, so the upgrade is skipped")

// walk performs the steps until one fails. A load that has begun is ended regardless.
func (r *runner) walk(ctx context.Context) {
	whole := true
	for i, step := range r.plan.Steps {
		if step.Kind == scenarios.Recover || step.Kind == scenarios.Drain {
			r.chaos.close()
		}
		if !r.due(ctx, step, whole) {
			continue
		}
		if err := r.perform(ctx, i); err != nil {
			r.say("stopped: " + err.Error())
			r.blame(ctx, step, err)
			whole = false
		}
	}
}

// due reports whether a step is still to be done, given whether all before it went well.
func (r *runner) due(ctx context.Context, step scenarios.Step, whole bool) bool {
	switch step.Kind {
	case scenarios.Drain:
		return r.load != nil
	case scenarios.Recover:
		return r.moved == step.Stop && ctx.Err() == nil && r.recorder.Err() == nil
	}
	return whole
}

func (r *runner) perform(ctx context.Context, i int) error {
	step := r.plan.Steps[i]
	if step.BeginsRoll {
		if err := r.beginRoll(ctx, step); err != nil {
			return err
		}
	}
	record := results.Step{Number: i + 1, Kind: string(step.Kind), Title: r.record.Steps[i]}
	r.say(fmt.Sprintf("%d/%d %s", record.Number, len(r.plan.Steps), record.Title))
	r.recorder.Event(results.Event{Step: new(record)})
	err := r.do(ctx, i)
	if record.Ended = true; err != nil {
		record.Error = err.Error()
	}
	r.recorder.Event(results.Event{Step: &record})
	return errors.Join(err, r.recorder.Err())
}

func (r *runner) do(ctx context.Context, i int) error {
	switch step := r.plan.Steps[i]; step.Kind {
	case scenarios.Apply, scenarios.PatchOne, scenarios.Command:
		return r.act(ctx, step, r.manifests[i])
	case scenarios.Install:
		return r.unlessStuck(ctx, step, r.install)
	case scenarios.Upgrade, scenarios.Rollback:
		return r.unlessStuck(ctx, step, func(ctx context.Context) error { return r.move(ctx, step) })
	case scenarios.Restart:
		return r.unlessStuck(ctx, step, func(ctx context.Context) error { return r.restart(ctx, step.Stop) })
	case scenarios.Pause:
		return r.pause(ctx, r.plan.Stops[step.Stop].Hop.Hold)
	case scenarios.Mix:
		return r.mix(ctx, step)
	case scenarios.HoldSkew:
		return r.holdSkew(ctx, step)
	case scenarios.Resume:
		return r.resume(ctx)
	case scenarios.Converge:
		return r.converge(ctx, step)
	case scenarios.Warm:
		return r.warm(ctx)
	case scenarios.Baseline:
		if err := r.beginLoad(ctx); err != nil {
			return err
		}
		return sleep(ctx, step.For)
	case scenarios.Soak:
		if err := r.soak(ctx, step); err != nil {
			return err
		}
		return r.inspectUnasked(ctx, step.Stop)
	case scenarios.Recover:
		return r.rollBack(ctx, step)
	case scenarios.SeedObjects:
		return r.seed(ctx, step)
	case scenarios.Inspect:
		return r.inspect(ctx, step.Stop)
	case scenarios.ReadBack:
		return r.readBack(ctx)
	case scenarios.CompareFresh:
		return r.compareFresh(ctx)
	case scenarios.Drain:
		return r.drain(ctx)
	default:
		return fmt.Errorf("there is no step of kind %q", step.Kind)
	}
}

func (s *session) phase(phase results.Phase) time.Duration {
	s.metrics.enter(phase.Name)
	return s.recorder.Event(results.Event{Phase: &phase}).At
}

func (r *runner) hopPhase(stop int) results.Phase {
	phase := results.Phase{Name: r.plan.Stops[stop].Phase, Hop: stop}
	if budget := r.plan.Stops[stop].Hop.Budget; budget != nil {
		phase.Budget = describeBudget(budget)
	}
	return phase
}

// beginRoll lets the requests of the phase before it end, so that none of them is lost to this roll.
func (r *runner) beginRoll(ctx context.Context, step scenarios.Step) error {
	if err := r.awaitEnded(ctx, r.phase(r.hopPhase(step.Stop))); err != nil {
		return err
	}
	if step.Stop == 1 && r.load.counts().Failed() > 0 {
		return errDirtyBaseline
	}
	r.stored.rollBegan = r.recorder.Event(results.Event{Roll: &results.Roll{Release: step.Stop, InPlace: r.plan.Stops[step.Stop].InPlace}}).At
	r.armFaults(ctx, step.Stop)
	return nil
}

var lacksImage = regexp.MustCompile(`ErrImage(Never)?Pull|ImagePullBackOff`)

// blame records a failed step: as a finding if the candidate is at fault, and otherwise as a problem of the run.
func (r *runner) blame(ctx context.Context, step scenarios.Step, err error) {
	find := func(check, object, message string) {
		r.find(results.Finding{Check: check, Severity: results.SeverityError, Object: object, Message: message})
	}
	stuck, isStuck := errors.AsType[*observe.Stuck](err)
	hint := ""
	if isStuck && lacksImage.MatchString(stuck.Reason) && len(r.cluster.Nodes()) > 0 {
		hint = "; if the image is only in your engine, give it as --load-image, or under images:"
	}
	switch {
	case errors.Is(err, errDirtyBaseline):
	case ctx.Err() != nil:
		r.problem(interruption(ctx, err))
	case errors.Is(err, errAgents):
		r.problem(err)
	case step.Kind == scenarios.Warm:
		r.problem(fmt.Errorf("the old release does not serve: %w", err))
	case step.Stop == 0 && (step.Kind == scenarios.SeedObjects || step.Kind == scenarios.Inspect):
		r.problem(fmt.Errorf("the stored state of the old release: %w", err))
	case step.Stop == 0:
		r.problem(fmt.Errorf("the old release did not install: %w%s", err, hint))
	case step.Kind == scenarios.Recover, step.Kind == scenarios.CompareFresh:
		r.problem(fmt.Errorf("%s: %w", step.Title, err))
	case isStuck && r.leg.Agents.Count > 0 && lacksRoom.MatchString(stuck.Reason):
		r.problem(fmt.Errorf("%w may have taken the room that the rollout needs: %w", errAgents, err))
	case isStuck:
		find("rollout-stuck", stuck.Object, stuck.Reason+hint)
	case errors.Is(err, deploy.ErrRejected), step.Kind == scenarios.Apply && apierrors.IsInvalid(err):
		find("upgrade-rejected", "Release/"+r.plan.Release, err.Error())
	default:
		r.problem(fmt.Errorf("%s: %w", step.Title, err))
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
