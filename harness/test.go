package harness

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// T is the part of *testing.T that the harness uses.
type T[Self any] interface {
	Helper()
	Deadline() (time.Time, bool)
	Log(args ...any)
	Fatal(args ...any)
	Run(name string, test func(Self)) bool
}

// Test runs a scenario from a Go test, with a subtest for each leg. A leg that gates must pass. One that is
// only measured may fail, but must be conclusive. With options.Out, each leg gets a folder inside it.
func Test[Self T[Self]](t Self, scenario string, flags scenarios.Flags, options Options) {
	t.Helper()
	legs, err := scenarios.Load(scenario, flags)
	if err != nil {
		t.Fatal(err)
	}
	var runs []string
	for _, leg := range legs {
		runs = append(runs, cmp.Or(leg.Name, "."))
	}
	folder, err := reserve(options.Out, runs, scenario)
	if err != nil {
		t.Fatal(err)
		return
	}
	defer folder.Release()
	for _, leg := range legs {
		t.Run(cmp.Or(leg.Name, "upgrade"), func(t Self) {
			options := options
			if options.Out != "" {
				options.Out = filepath.Join(options.Out, leg.Name)
			}
			verdict := testLeg(t, leg, options).Result.Verdict
			if verdict == results.Inconclusive || (verdict != results.Pass && leg.Gate) {
				t.Fatal("the verdict is ", verdict)
			}
		})
	}
}

// reserve lets the runs replace those of an earlier test. With no Out, each gets a new folder.
func reserve(out string, runs []string, inputs ...string) (*results.Folder, error) {
	if out == "" {
		return nil, nil
	}
	return results.Reserve(out, runs, inputs...)
}

// deadlineMargin is the time left for cleaning up before go test's own deadline, which would skip it.
const deadlineMargin = 30 * time.Second

// TestLeg runs one leg, logs its report, and leaves the verdict to the caller.
// On a signal or a closed pipe, or as the test's deadline nears, it cleans up and fails the test.
func TestLeg[Self T[Self]](t Self, leg *scenarios.Leg, options Options) *Outcome {
	t.Helper()
	folder, err := reserve(options.Out, []string{"."})
	if err != nil {
		t.Fatal(err)
		return nil
	}
	defer folder.Release()
	return testLeg(t, leg, options)
}

func testLeg[Self T[Self]](t Self, leg *scenarios.Leg, options Options) *Outcome {
	t.Helper()
	ctx, stop := testContext(t)
	defer stop()
	log := func(line string) { t.Log(line) }
	if options.Progress == nil {
		options.Progress = log
	}
	job, err := prepareForTest(ctx, leg, log)
	if err != nil {
		t.Fatal(interruption(ctx, err))
	}
	defer job.Close()
	outcome, err := job.Run(ctx, options)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if outcome.Result.Verdict != results.Pass {
		err = report.Timeline(&text, outcome.Judgement)
	}
	err = errors.Join(err, report.Terminal(&text, outcome.Judgement, report.Style{Dir: outcome.Path}), context.Cause(ctx))
	if t.Log("\n" + text.String()); err != nil {
		t.Fatal(err)
	}
	return outcome
}

// prepareForTest does not wait for a template after an interrupt. Work that was abandoned must fall silent,
// since a test that has ended panics if it is logged to.
func prepareForTest(ctx context.Context, leg *scenarios.Leg, log func(string)) (*Job, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var abandoned bool
	var mu sync.Mutex
	note := func(text string) {
		mu.Lock()
		defer mu.Unlock()
		if !abandoned {
			log(text)
		}
	}
	job, err := interrupt.Abandon(ctx, func() (*Job, error) { return Prepare(ctx, leg, note) })
	mu.Lock()
	defer mu.Unlock()
	abandoned = err != nil
	return job, err
}

// interrupted stays done once a signal has come, so that the legs after it do not start.
var interrupted, markInterrupted = context.WithCancelCause(context.Background())

func testContext[Self T[Self]](t Self) (context.Context, func()) {
	signalled, stopSignals := interrupt.Watch(interrupted)
	ctx, stopTimer := signalled, func() {}
	if deadline, has := t.Deadline(); has {
		ctx, stopTimer = context.WithDeadlineCause(ctx, deadline.Add(-min(deadlineMargin, time.Until(deadline)/4)), errors.New("go test's deadline is near; raise -timeout"))
	}
	return ctx, func() {
		if signalled.Err() != nil {
			markInterrupted(context.Cause(signalled))
		}
		stopTimer()
		stopSignals()
	}
}
