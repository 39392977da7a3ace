package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/kube/observe"
	"github.com/midflight-dev/midflight/internal/marker"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

var (
	errPlanted     = errors.New("the planted error")
	errStillMoving = errors.New("pods are still changing")
)

type actions = map[string]func(context.Context) error

func failWith(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// everyStep has each kind of step but the command and the check, which need a real process.
const everyStep = `
  from: {before: [{apply: map.yaml}], after: [{patch: {object: deployment/web, with: {}}}]}
  path: [{hold: {for: 1s, old: [web]}}, rollback, restart, upgrade]
  components: [{name: db, chart: ./chart}]
  timing: {baseline: 1s, soak: 1s, timeout: 10s}
  onBreach: rollback
  probes: [{kind: acknowledged-write, target: "web:80/${{ id }}", readBack: /all}]
  state:
    objects: [{apply: map.yaml}]
    databases: [{name: db, labels: {app: web}, sqlite: /data/db}]
`

func TestEveryStepRunsOnceAndThenTheCleanUp(t *testing.T) {
	p := planOf(t, everyStep)
	synctest.Test(t, func(t *testing.T) {
		cluster := &fakeCluster{}
		outcome, problems := cluster.run(t.Context(), t, p)
		ended := map[scenarios.StepKind]bool{scenarios.Command: true, scenarios.Check: true}
		count := 0
		for _, event := range outcome.Dir.Events {
			if step := event.Step; step != nil && step.Ended && step.Error == "" {
				ended[scenarios.StepKind(step.Kind)] = true
				count++
			}
		}
		if count != len(p.Steps) || len(ended) != len(steps) || len(problems) > 0 {
			t.Errorf("%d of %d steps ended, of the kinds %v, with %q", count, len(p.Steps), ended, problems)
		}
		want := []string{"Stop 1", "ReadBack 1", "CompareFresh 1", "Remove 1", "Release dirty=false 1"}
		last := cluster.calls[len(cluster.calls)-len(want):]
		if !slices.Equal(last, want) || !cluster.made("RollBack to 2 1") {
			t.Errorf("the calls were %q", cluster.calls)
		}
	})
}

// forEachCall runs the plan once for each call that it makes before its clean-up.
func forEachCall(t *testing.T, test func(t *testing.T, call string, run func(context.Context, actions) []string)) {
	p := planOf(t, everyStep)
	whole := &fakeCluster{}
	synctest.Test(t, func(t *testing.T) { whole.run(t.Context(), t, p) })
	for _, call := range whole.calls[:slices.Index(whole.calls, "Remove 1")] {
		synctest.Test(t, func(t *testing.T) {
			test(t, call, func(ctx context.Context, on actions) []string {
				cluster := &fakeCluster{on: on}
				outcome, problems := cluster.run(ctx, t, p)
				checkEndsCleanly(t, call, cluster, outcome)
				return problems
			})
		})
	}
}

func checkEndsCleanly(t *testing.T, call string, cluster *fakeCluster, outcome *recording.Outcome) {
	var want []string
	at := slices.Index(cluster.calls, call)
	if slices.Contains(cluster.calls[:at], "Start 1") && !slices.Contains(cluster.calls[:at+1], "Stop 1") {
		want = []string{"Stop 1"}
	}
	want = append(want, "Remove 1", fmt.Sprintf("Release dirty=%t 1", call == "SetUp 1"))
	if after := cluster.calls[at+1:]; !slices.Equal(after, want) {
		t.Errorf("after %s came %q, want %q", call, after, want)
	}
	if events := outcome.Dir.Events; outcome.Result.Verdict != results.Inconclusive || events[len(events)-1].End == nil {
		t.Errorf("after %s the verdict is %s, or the directory has no end", call, outcome.Result.Verdict)
	}
}

func wantOneProblem(t *testing.T, call string, problems []string, wanted ...string) {
	t.Helper()
	isSaid := func(want string) bool { return strings.Contains(problems[0], want) }
	if len(problems) != 1 || !slices.ContainsFunc(wanted, isSaid) {
		t.Errorf("%s: the problems are %q, want one with %q", call, problems, wanted)
	}
}

func TestAFailureAnywhereIsRecordedAndCleanedUp(t *testing.T) {
	forEachCall(t, func(t *testing.T, call string, run func(context.Context, actions) []string) {
		wantOneProblem(t, call, run(t.Context(), actions{call: failWith(errPlanted)}), errPlanted.Error())
	})
}

func TestAnInterruptAnywhereIsRecordedAndCleanedUp(t *testing.T) {
	forEachCall(t, func(t *testing.T, call string, run func(context.Context, actions) []string) {
		ctx, cancel := context.WithCancelCause(t.Context())
		problems := run(ctx, actions{call: func(ctx context.Context) error {
			cancel(errPlanted)
			return hang(ctx)
		}})
		wantOneProblem(t, call, problems, "the run was interrupted: "+errPlanted.Error())
	})
}

func TestAHangAnywhereTimesOutAndIsCleanedUp(t *testing.T) {
	// These parts bound their own work, each in several stages.
	unbounded := []string{"SetUp 1", "Warm 1", "Start 1", "Stop 1", "CompareFresh 1"}
	forEachCall(t, func(t *testing.T, call string, run func(context.Context, actions) []string) {
		if !slices.Contains(unbounded, call) {
			problems := run(t.Context(), actions{call: hang})
			wantOneProblem(t, call, problems, "(timing.timeout): "+errStillMoving.Error(), "deadline exceeded")
		}
	})
}

func TestAPanicStillCleansUp(t *testing.T) {
	p, cluster := planOf(t, ""), &fakeCluster{on: actions{"Deploy 2": func(context.Context) error { panic(errPlanted) }}}
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			if recover() == nil || !cluster.made("Remove 1") || !cluster.made("Release dirty=false 1") {
				t.Errorf("the calls were %q", cluster.calls)
			}
		}()
		cluster.run(t.Context(), t, p)
	})
}

func hasError(outcome *recording.Outcome, check string) bool {
	return slices.ContainsFunc(outcome.Result.Findings, func(f results.Finding) bool {
		return f.Check == check && f.Severity == results.SeverityError
	})
}

func TestWhoseFailureItIs(t *testing.T) {
	stuck := &observe.Stuck{Object: "Deployment/web", Reason: "crash loop"}
	noQuota := &observe.Stuck{Object: "Deployment/web", Reason: "exceeded quota"}
	noRoom := &observe.Stuck{Object: "Deployment/web", Lacks: observe.LacksRoom}
	rejected := failWith(fmt.Errorf("%w: bad", deploy.ErrRejected))
	for name, c := range map[string]struct {
		scenario        string
		cluster         *fakeCluster
		finding, reason string
	}{
		"a refused upgrade": {"", &fakeCluster{on: actions{"Deploy 2": rejected}}, "upgrade-rejected", ""},
		"a refused install": {"", &fakeCluster{on: actions{"Deploy 1": rejected}}, "", "the old release did not install"},
		"a stuck rollout":   {"", &fakeCluster{on: actions{"Converge 3": hang}, stuck: stuck}, "rollout-stuck", ""},
		"a quota that the agents share": {"", &fakeCluster{on: actions{"Converge 3": hang}, stuck: noQuota},
			"", "the agents may have taken the room"},
		"a cluster with no room": {"", &fakeCluster{on: actions{"Converge 3": hang}, stuck: noRoom},
			"", "the test cluster lacks a node with room"},
		"an old release that does not serve": {"", &fakeCluster{on: actions{"Warm 1": failWith(errPlanted)}},
			"", "the old release does not serve"},
		"a lint that gates": {"  lint: {gate: true}\n  to: {set: [app=other]}", &fakeCluster{}, "immutable-field", ""},
	} {
		p := planOf(t, c.scenario)
		synctest.Test(t, func(t *testing.T) {
			outcome, problems := c.cluster.run(t.Context(), t, p)
			if c.reason != "" {
				wantOneProblem(t, name, problems, c.reason)
			} else if !hasError(outcome, c.finding) || len(problems) > 0 {
				t.Errorf("%s: the findings are %v, and the problems %q", name, outcome.Result.Findings, problems)
			}
			if failed := outcome.Result.Verdict == results.Fail; failed != (c.finding != "") {
				t.Errorf("%s: the verdict is %s", name, outcome.Result.Verdict)
			}
		})
	}
}

func TestAnErrorOfTheDeployersQuotesNoValueAndKeepsItsNames(t *testing.T) {
	p := planOf(t, "  values: {colour: MARKER, name: shop}")
	synctest.Test(t, func(t *testing.T) {
		refusal := fmt.Errorf(`%w: Job "shop" is invalid: {Value:"MARKER"}: field is immutable`, deploy.ErrRejected)
		cluster := &fakeCluster{on: actions{"Deploy 2": failWith(refusal)}}
		outcome, _ := cluster.run(t.Context(), t, p)
		must(t, marker.CheckFolder(outcome.Path))
		if reason := outcome.Result.Reasons[0]; !strings.Contains(reason, `Job "shop" is invalid: {Value:"[redacted]"}`) {
			t.Error(reason)
		}
	})
}

func TestLintOnlyWarnsUnlessItGates(t *testing.T) {
	p := planOf(t, "  to: {set: [app=other]}")
	synctest.Test(t, func(t *testing.T) {
		outcome, _ := new(fakeCluster).run(t.Context(), t, p)
		warned := slices.ContainsFunc(outcome.Result.Findings, func(f results.Finding) bool {
			return f.Check == "immutable-field" && f.Severity == results.SeverityWarning && f.Source == "lint"
		})
		if !warned || outcome.Result.Verdict == results.Fail {
			t.Errorf("%s with %v", outcome.Result.Verdict, outcome.Result.Findings)
		}
	})
}

func TestWhatTheDeployerIsAskedToDo(t *testing.T) {
	const outage = "  faults: [apiserver-outage@upgrade-started]"
	failsInASecond := func(ctx context.Context) error { return errors.Join(interrupt.Sleep(ctx, time.Second), errPlanted) }
	for name, c := range map[string]struct {
		scenario string
		cluster  *fakeCluster
		want     string
	}{
		"a baseline that fails": {"", &fakeCluster{failed: 1}, "Deploy 1"},
		"an error that a fault explains": {outage,
			&fakeCluster{on: actions{"Deploy 2": failsInASecond}, obstacles: deploy.Obstacles{APIServer: true}},
			"Deploy 1, Deploy 2, Unlock 1, Deploy 3"},
		"an error beside a fault": {outage, &fakeCluster{on: actions{"Deploy 2": failsInASecond}}, "Deploy 1, Deploy 2"},
		"a kill": {"  faults: [interrupt-helm@upgrade-started]", &fakeCluster{},
			"Deploy 1, Killed 1, Unlock 1, Deploy 2"},
		"a kill that is rolled back": {"  faults: [{kind: interrupt-helm, at: upgrade-started, recover: rollback}]",
			&fakeCluster{}, "Deploy 1, Killed 1, Unlock 1"},
		"a breach": {"  onBreach: rollback", &fakeCluster{on: actions{"Deploy 2": failWith(deploy.ErrRejected)}},
			"Deploy 1, Deploy 2, RollBack to 1 1"},
		"no breach": {"  onBreach: rollback", &fakeCluster{}, "Deploy 1, Deploy 2"},
	} {
		p := planOf(t, c.scenario)
		synctest.Test(t, func(t *testing.T) {
			c.cluster.run(t.Context(), t, p)
			calls := slices.DeleteFunc(c.cluster.calls, func(call string) bool {
				return !slices.Contains([]string{"Deploy", "Killed", "Unlock", "RollBack"}, strings.Fields(call)[0])
			})
			if got := strings.Join(calls, ", "); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestACleanUpThatFailsLeavesTheClusterDirty(t *testing.T) {
	p := planOf(t, "")
	synctest.Test(t, func(t *testing.T) {
		cluster := &fakeCluster{on: actions{"Remove 1": failWith(errPlanted)}}
		outcome, _ := cluster.run(t.Context(), t, p)
		warned := slices.ContainsFunc(outcome.Result.Findings, func(f results.Finding) bool { return f.Check == "clean-up" })
		if !warned || outcome.Leftover != errPlanted.Error() || !cluster.made("Release dirty=true 1") {
			t.Errorf("it left %q, after %q", outcome.Leftover, cluster.calls)
		}
	})
}

func TestACommandThatFailsOrHangs(t *testing.T) {
	for script, want := range map[string]string{
		"echo in $MIDFLIGHT_RELEASE; exit 7": "exit status 7: in shop",
		"sleep 600":                          "deadline exceeded",
	} {
		p := planOf(t, "  from: {before: [{run: [sh, -c, '"+script+"']}]}")
		if want == "deadline exceeded" {
			p.Leg.Timing.Timeout = 50 * time.Millisecond
		}
		cluster := &fakeCluster{}
		outcome, problems := cluster.run(t.Context(), t, p)
		wantOneProblem(t, script, problems, want)
		if cluster.made("Deploy 1") || !cluster.made("Remove 1") || outcome.Result.Verdict != results.Inconclusive {
			t.Errorf("%s: the calls were %q", script, cluster.calls)
		}
	}
}
