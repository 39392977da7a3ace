package harness

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/midflight-dev/midflight/internal/observe"
	"github.com/midflight-dev/midflight/internal/release"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

var (
	errOutOfTime = errors.New("out of time")
	// errDirtyBaseline needs no record of its own, since the verdict finds it in the samples.
	errDirtyBaseline = errors.New("the baseline is not clean, so the upgrade is skipped")
)

// walk performs the steps until one fails. The last, which ends the load, is performed regardless.
func (r *runner) walk(ctx context.Context) {
	last := len(r.plan.Steps) - 1
	for i := range last {
		if err := r.perform(ctx, i); err != nil {
			r.say("stopped: " + err.Error())
			r.blame(ctx, r.plan.Steps[i], err)
			break
		}
	}
	if r.load != nil {
		if err := r.perform(ctx, last); err != nil {
			r.problem(err)
		}
	}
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
		record.Error = r.secrets.Text(err.Error())
	}
	r.recorder.Event(results.Event{Step: &record})
	return errors.Join(err, r.recorder.Err())
}

func (r *runner) do(ctx context.Context, i int) error {
	switch step := r.plan.Steps[i]; step.Kind {
	case scenarios.Apply, scenarios.PatchOne, scenarios.Command:
		return r.act(ctx, step, r.manifests[i])
	case scenarios.Install, scenarios.Upgrade:
		return r.unlessStuck(ctx, 0, func(ctx context.Context) error { return r.runHelm(ctx, step) })
	case scenarios.Converge:
		return r.converge(ctx, step)
	case scenarios.Warm:
		return r.warm(ctx)
	case scenarios.Baseline:
		if err := r.beginLoad(); err != nil {
			return err
		}
		return sleep(ctx, step.For)
	case scenarios.Soak:
		r.phase(results.PhaseSoak)
		return sleep(ctx, step.For)
	case scenarios.Drain:
		return r.drain(ctx)
	default:
		return fmt.Errorf("there is no step of kind %q", step.Kind)
	}
}

func (s *session) phase(name string) time.Duration {
	return s.recorder.Event(results.Event{Phase: &results.Phase{Name: name}}).At
}

// beginRoll lets the requests of the phase before it end, so that none of them is lost to this roll.
func (r *runner) beginRoll(ctx context.Context, step scenarios.Step) error {
	for boundary := r.phase(results.PhaseUpgrade); r.load.Pending(boundary); {
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	if step.Stop == 1 && r.load.counts().Failed() > 0 {
		return errDirtyBaseline
	}
	r.recorder.Event(results.Event{Roll: &results.Roll{Release: step.Stop}})
	return nil
}

func (r *runner) converge(ctx context.Context, step scenarios.Step) error {
	return r.unlessStuck(ctx, step.For, func(ctx context.Context) error {
		since, err := r.observer.Converge(ctx, step.For)
		if err == nil && step.Stop > 0 {
			r.recorder.Event(results.Event{At: since, Roll: &results.Roll{Release: step.Stop, Converged: true}})
		}
		return err
	})
}

// unlessStuck runs work until it ends, the rollout is certainly stuck, or the step's time and some extra is up.
func (r *runner) unlessStuck(ctx context.Context, extra time.Duration, work func(context.Context) error) error {
	timing := r.leg.Timing
	timed, stopTimer := context.WithTimeoutCause(ctx, timing.Timeout+extra, errOutOfTime)
	defer stopTimer()
	watched, cancel := context.WithCancelCause(timed)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		if stuck := r.observer.AwaitStuck(watched, timing.StuckAfter); stuck != nil {
			cancel(stuck)
		}
	})
	err := work(watched)
	if err != nil && watched.Err() != nil {
		err = context.Cause(watched)
	}
	if errors.Is(err, errOutOfTime) || errors.Is(err, release.ErrTimedOut) {
		return fmt.Errorf("not done after %s (timing.timeout): %w", timing.Timeout, r.observer.WhyLate(min(timing.StuckAfter, timing.Timeout/2)))
	}
	return err
}

// blame records a failed step: as a finding if the candidate is at fault, and otherwise as a problem of the run.
func (r *runner) blame(ctx context.Context, step scenarios.Step, err error) {
	find := func(check, object, message string) {
		r.recorder.Event(results.Event{Finding: &results.Finding{Check: check, Severity: results.SeverityError, Object: object, Message: r.secrets.Text(message)}})
	}
	stuck, isStuck := errors.AsType[*observe.Stuck](err)
	switch {
	case errors.Is(err, errDirtyBaseline):
	case ctx.Err() != nil:
		r.problem(interruption(ctx, err))
	case step.Kind == scenarios.Warm:
		r.problem(fmt.Errorf("the old release does not serve: %w", err))
	case step.Stop == 0:
		r.problem(fmt.Errorf("the old release did not install: %w", err))
	case isStuck:
		find("rollout-stuck", stuck.Object, stuck.Reason)
	case errors.Is(err, release.ErrRejected), step.Kind == scenarios.Apply && apierrors.IsInvalid(err):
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
