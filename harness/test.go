package harness

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/experiment"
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
	folder, err := experiment.Reserve(options.Out, runs, scenario)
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
			requireVerdict(t, leg, testLeg(t, leg, options).Result.Verdict)
		})
	}
}

func requireVerdict[Self T[Self]](t Self, leg *scenarios.Leg, verdict results.Verdict) {
	t.Helper()
	if verdict != results.Pass && (verdict != results.Fail || leg.Gate) {
		t.Fatal("the verdict is ", verdict)
	}
}

// deadlineMargin is the time left for cleaning up before go test's own deadline, which would skip it.
const deadlineMargin = 30 * time.Second

// TestLeg runs one leg, logs its report, and leaves the verdict to the caller.
// On a signal or a closed pipe, or as the test's deadline nears, it cleans up and fails the test.
func TestLeg[Self T[Self]](t Self, leg *scenarios.Leg, options Options) *Outcome {
	t.Helper()
	folder, err := experiment.Reserve(options.Out, []string{"."})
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
	if options.Progress == nil {
		options.Progress = func(line string) { t.Log(line) }
	}
	outcome, err := run(ctx, leg, options)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if outcome.Result.Verdict != results.Pass {
		err = report.Timeline(&text, outcome.Judgement)
	}
	err = errors.Join(err, report.Terminal(&text, outcome.Judgement, report.Style{Dir: outcome.Path}))
	t.Log("\n" + text.String())
	if err := errors.Join(err, context.Cause(ctx)); err != nil {
		t.Fatal(err)
	}
	return outcome
}

var errDeadlineNear = errors.New("go test's deadline is near; raise -timeout")

// interrupted stays done once a signal has come, so that the legs after it do not start.
var interrupted, markInterrupted = context.WithCancelCause(context.Background())

func testContext[Self T[Self]](t Self) (context.Context, func()) {
	signalled, stopSignals := interrupt.Watch(interrupted)
	ctx, stopTimer := signalled, func() {}
	if deadline, has := t.Deadline(); has {
		margin := min(deadlineMargin, time.Until(deadline)/4)
		ctx, stopTimer = context.WithDeadlineCause(ctx, deadline.Add(-margin), errDeadlineNear)
	}
	return ctx, func() {
		if signalled.Err() != nil {
			markInterrupted(context.Cause(signalled))
		}
		stopTimer()
		stopSignals()
	}
}
