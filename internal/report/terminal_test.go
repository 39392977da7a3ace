package report

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

type format func(io.Writer, *judge.Judgement) error

var formats = map[string]format{
	"terminal": func(w io.Writer, j *judge.Judgement) error { return Terminal(w, j, Style{Dir: "runs/shop"}) },
	"summary":  func(w io.Writer, j *judge.Judgement) error { return Summary(w, []*judge.Judgement{j}, Style{}) },
	"compare":  func(w io.Writer, j *judge.Judgement) error { return Compare(w, j, j) },
	"markdown": func(w io.Writer, j *judge.Judgement) error { return Markdown(w, j) },
	"junit":    func(w io.Writer, j *judge.Judgement) error { return JUnit(w, j) },
	"timeline": Timeline, "html": HTML, "json": JSON, "vegeta": Vegeta, "hdr": HistogramLog,
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func render(t *testing.T, name string, j *judge.Judgement) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return formats[name](w, j) })
}

func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

// wantInOrder ignores how the text is spaced and wrapped.
func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := squeezed(text)
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, clip(text, 6000))
		}
	}
}

func wantTimes(t *testing.T, text string, times int, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := strings.Count(squeezed(text), part); got != times {
			t.Errorf("%q comes %d times, want %d, in:\n%s", part, got, times, clip(text, 6000))
		}
	}
}

func found(findings ...results.Finding) (events []results.Event) {
	for _, finding := range findings {
		events = append(events, results.Event{At: maderun.UpgradeAt, Finding: &finding})
	}
	return events
}

func measured(run *results.Run) { run.Measured = true }

func stillborn(t *testing.T) *judge.Judgement {
	run := results.Run{
		Scenario: "shop", Releases: []results.Release{{Name: "shop", Version: "1"}, {Name: "shop", Version: "2"}},
		Streams: []results.Stream{{Name: "web", Rate: 10}},
	}
	return maderun.Record(t, run, func(w *results.Writer) {
		w.Event(results.Event{Problem: &results.Problem{Message: "no container engine"}})
	})
}

func loadOnly(t *testing.T, samples int, edit func(*results.Sample)) *judge.Judgement {
	return maderun.Record(t, results.Run{Scenario: "load", LoadOnly: true,
		Streams: []results.Stream{{Name: "web", Rate: 100}}}, func(w *results.Writer) {
		w.Event(results.Event{At: 1, Phase: &results.Phase{Name: results.PhaseLoad}})
		for i := range samples {
			s := results.Sample{
				Seq: uint64(i), Due: time.Duration(i) * 10 * time.Millisecond, Latency: 2 * time.Millisecond, Class: results.OK,
				Status: 200,
			}
			edit(&s)
			w.Sample(&s)
		}
		w.Event(results.Event{
			At: time.Duration(samples) * 10 * time.Millisecond, LoadEnd: &results.LoadEnd{Scheduled: []int64{int64(samples)}},
		})
	})
}

func TestTerminalExplainsAFailure(t *testing.T) {
	text := render(t, "terminal", maderun.Upgrade(t, maderun.Shape{Abrupt: true}))
	wantInOrder(t, text, "FAIL shop 1.4.2 → 1.5.0 by Helm 3 100 of 3,000 requests failed; 1.6 s of disruption",
		"hop sent failed p99", "upgrade 2,000 100 39 ms → 39 ms",
		"100 failed: the 1.4.2 pods of web stop listening before routes drop them exit-before-deregistration, inherited",
		"100 refused on web/fresh (80), web/keep-alive (20); +5.0s to +10.8s, at 2 pods.",
		"Pod web-0-0-x2k9p (1.4.2)", "It had no preStop hook", "Fix: Add a preStop sleep",
		"report runs/shop/report.html", "fix midflight fix runs/shop")
	wantTimes(t, text, 1, "FAIL", "Fix:", "did not serve")
	wantTimes(t, text, 0, "unsent", "stalls", "tested", "measured only", "unattributed")
	for line := range strings.SplitSeq(text, "\n") {
		if utf8.RuneCountInString(line) > pageWidth {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestTerminalOfOtherRuns(t *testing.T) {
	var kills []results.Finding
	for i := range 5 {
		name := fmt.Sprintf("web-%c", 'a'+i)
		kills = append(kills, results.Finding{
			Check: "restarts", Severity: results.SeverityError, Object: "Pod/" + name,
			Message: fmt.Sprintf("%s ended at +%d.5s.", name, i),
		})
	}
	for name, c := range map[string]struct {
		run          *judge.Judgement
		want, absent []string
	}{
		"a pass says what its zero is worth": {
			maderun.Upgrade(t, maderun.Shape{Edit: func(run *results.Run) {
				run.Alterations, run.Rules.Metrics = []string{"added a preStop hook"}, []results.Metric{
					{Name: "lost", Streams: []string{"web/fresh"}, Class: results.Transport},
				}
			}}),
			[]string{
				"PASS shop 1.4.2 → 1.5.0 by Helm 3 0 of 3,000 requests failed", "1,202 requests on 605 connections",
				"gap in a stream was 20 ms", "20 s from the start of the upgrade, 5 s of that after", "added a preStop hook",
				"lost = 0",
			},
			[]string{"disruption"},
		},
		"a leg that does not gate": {
			maderun.Upgrade(t, maderun.Shape{Abrupt: true, Edit: measured}),
			[]string{"FAIL shop 1.4.2 → 1.5.0 by Helm 3 (measured only)"}, nil,
		},
		"no load": {
			stillborn(t), []string{"INCONCLUSIVE shop 1 → 2 by Helm 3 no request was sent", "- no container engine"},
			[]string{"stream", "failed"},
		},
		"load alone": {
			loadOnly(t, 300, func(*results.Sample) {}),
			[]string{"PASS load 0 of 300", "p50 p99 max", "2.0 ms", "300 requests over 3 s"}, []string{"→", "upgrade"},
		},
		"unsent requests and stalls": {
			maderun.Upgrade(t, maderun.Shape{
				Edit: func(run *results.Run) { run.Streams[1].Budget.StallOver = 38 * time.Millisecond },
				Sample: func(s *results.Sample) {
					if s.Seq == 7 {
						s.Class, s.Failure.Kind = results.Unsent, results.OverCap
					}
				},
			}),
			[]string{"INCONCLUSIVE", "0 of 2,998 requests failed; 2 unsent", "in-flight-cap", "unsent stalls",
				"web/fresh 1,499 1,499 0 0 0 1 101"}, nil,
		},
		"many incidents": {
			maderun.Upgrade(t, maderun.Shape{Abrupt: true, Pods: 11}),
			[]string{"550 failed:", "at 11 pods"}, []string{"web-0-8-"},
		},
		"repeated findings": {
			maderun.Upgrade(t, maderun.Shape{Events: found(kills...)}),
			[]string{"FAIL", "error: restarts Pod/web-a, Pod/web-b and 3 more", "web-a ended"}, []string{"web-b ended"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := render(t, "terminal", c.run)
			wantInOrder(t, text, c.want...)
			wantTimes(t, text, 0, c.absent...)
		})
	}
}

func TestAnOldPodCanFailByTheNewReleasesFault(t *testing.T) {
	in := results.Incident{Pod: "web", PodUID: "0-0", Release: "1.5.0"}
	if got := culprit(maderun.Upgrade(t, maderun.Shape{}), &in); got != "pod web (1.4.2), release 1.5.0 at fault" {
		t.Error(got)
	}
}

func TestLostDataComesBeforeAnyNumberOfFailedRequests(t *testing.T) {
	lost := results.Finding{Check: "write-lost", Severity: results.SeverityError, Object: "Probe/p", Message: "3\nwrites"}
	text := render(t, "terminal", maderun.Upgrade(t, maderun.Shape{Abrupt: true, Events: found(lost)}))
	wantInOrder(t, text, "error: write-lost Probe/p 3 writes", "100 failed:")
}

func TestACandidateWithTheOldNumberIsToldApart(t *testing.T) {
	text := render(t, "timeline", maderun.Upgrade(t, maderun.Shape{Edit: func(run *results.Run) {
		run.Releases[1].Version, run.Releases[1].Digest = "1.4.2", "sha256:0123456789"
	}}))
	wantInOrder(t, text, "shop 1.4.2 → 1.4.2@0123456", "web-0-0-x2k9p (1.4.2) created", "(1.4.2@0123456) created")
}

func TestTheLogOfAPodThatCrashedAtInstallIsShown(t *testing.T) {
	pod := &results.Pod{
		UID: "1", Namespace: "shop", Name: "web-1",
		Containers: []results.Container{{Name: "app", Exit: &results.Exit{Code: 1}}},
	}
	j := maderun.Record(t, results.Run{}, func(w *results.Writer) {
		w.Log(pod, "app", []byte(w.Start().Format(time.RFC3339Nano)+" no such host\n"))
		w.Event(results.Event{At: time.Second, Pod: pod})
		w.Event(results.Event{At: time.Second, Problem: &results.Problem{Message: "the old release did not install"}})
	})
	wantInOrder(t, render(t, "terminal", j), "did not install", "log web-1: no such host")
}

func TestColourAddsNothingElse(t *testing.T) {
	j := maderun.Spoiled(t)
	coloured := written(t, func(w io.Writer) error { return Terminal(w, j, Style{Color: true, Dir: "runs/shop"}) })
	bare := regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured, "")
	if !strings.HasPrefix(coloured, "\x1b[1;31mFAIL") || squeezed(bare) != squeezed(render(t, "terminal", j)) {
		t.Errorf("with its colours taken out, it differs from the plain report:\n%s", bare)
	}
}

func TestSummaryHasALineForEachLeg(t *testing.T) {
	runs := []*judge.Judgement{
		maderun.Upgrade(t, maderun.Shape{}), maderun.Upgrade(t, maderun.Shape{Abrupt: true, Edit: measured}), stillborn(t),
	}
	text := written(t, func(w io.Writer) error { return Summary(w, runs, Style{}) })
	wantInOrder(t, text, "PASS shop/n-1 shop 1.4.2 → 1.5.0 by Helm 3 0 of 3,000", "FAIL",
		"exit-before-deregistration; measured only", "INCONCLUSIVE", "no container engine")
	if lines := strings.Count(text, "\n"); lines != len(runs) {
		t.Errorf("%d lines", lines)
	}
}

func TestTimeline(t *testing.T) {
	secret := func(at time.Duration, hash string) results.Event {
		return results.Event{
			At: at, Config: &results.Config{
				Namespace: "shop", Name: "Secret/db", Hashes: map[string]string{"password": hash, "user": "same"},
			},
		}
	}
	warning := &results.Warning{Object: "Pod/web", Reason: "Unhealthy", Message: "probe failed"}
	stuck := &results.Pod{
		UID: "stuck", Namespace: "other", Name: "db-0", Containers: []results.Container{
			{Name: "db", Waiting: "ErrImagePull"},
		},
	}
	text := render(t, "timeline", maderun.Upgrade(t, maderun.Shape{Abrupt: true, Events: []results.Event{
		secret(time.Second, "hash-a"), secret(21*time.Second, "hash-b"), {At: 27 * time.Second, Warning: warning}, {
			At: 28 * time.Second, Warning: warning,
		},
		{At: 33 * time.Second, Gap: &results.Gap{Watch: "pods", Since: 32 * time.Second}},
		{At: 34 * time.Second, Problem: &results.Problem{Message: "disk full"}}, {At: 36 * time.Second, Pod: stuck},
	}}))
	wantInOrder(t, text, "-10.000s phase baseline", "+0.000s roll towards 1.5.0", "step 1. upgrade to shop 1.5.0",
		"hook Job/migrate (pre-upgrade): Succeeded after 1 s",
		"+1.000s config Secret/db in shop changed: password +2.000s step 1. done in 2 s",
		"+3.000s pod web-1-0-x2k9p (1.5.0) created", "+4.000s pod web-1-0-x2k9p (1.5.0) ready",
		"+5.000s pod web-0-0-x2k9p (1.4.2) deleting", "INCIDENT web/fresh: 40 refused", "shop/web: 2 ready (-web-0-0-x2k9p)",
		"exited with code 0", "+6.000s pod web-0-0-x2k9p (1.4.2) gone",
		"Unhealthy: probe failed", "+12.000s gap the watch on pods was blind for 1 s", "PROBLEM disk full",
		"converged on 1.5.0", "other/db-0 (1.5.0) container db waiting: ErrImagePull", "load ended")
	wantTimes(t, text, 1, "Unhealthy", "Secret/db")
	wantTimes(t, text, 0, "hash-")
}

func TestALongTimelineKeepsWhatMatters(t *testing.T) {
	var noise []results.Event
	for i := range 10_000 {
		noise = append(noise, results.Event{
			At: time.Duration(i+1) * 8 * time.Second, Warning: &results.Warning{Message: fmt.Sprint(i)},
		})
	}
	text := render(t, "timeline", maderun.Upgrade(t, maderun.Shape{
		Abrupt: true, Turn: 6 * time.Hour, Rate: 0.1, Events: noise,
	}))
	if lines := strings.Count(text, "\n"); lines > mostEntries+20 {
		t.Errorf("%d lines", lines)
	}
	wantInOrder(t, text, "phase baseline", "lines left out", "web-0-0-x2k9p (1.4.2) deleting", "INCIDENT",
		"lines left out", "web-0-1-x2k9p (1.4.2) gone", "converged", "load ended")
}

func TestCompare(t *testing.T) {
	kill := func(pod string, severity results.Severity) results.Finding {
		return results.Finding{Check: "restarts", Severity: severity, Object: "Pod/" + pod, Message: pod}
	}
	a := maderun.Upgrade(t, maderun.Shape{
		Abrupt: true, Events: found(kill("web-6d4fb7c9b8-x2k9p", results.SeverityWarning),
			kill("db-0", results.SeverityWarning)),
	})
	b := maderun.Upgrade(t, maderun.Shape{Abrupt: true, Suffix: "q7zzt", Events: found(kill("web-bb657cf6-q7zzt",
		results.SeverityError), kill("db-1", results.SeverityWarning)), Sample: func(s *results.Sample) {
		if s.Stream == 0 && s.Due >= maderun.UpgradeAt {
			s.Class, s.Status, s.Latency = results.OK, 200, 78*time.Millisecond
		} else if s.Due == 38*time.Second {
			s.Class, s.Status, s.Failure.Kind = results.Unattributed, 500, results.WrongStatus
		}
	}})
	wantInOrder(t, written(t, func(w io.Writer) error { return Compare(w, a, b) }), "verdict fail in both",
		"appeared web/fresh unattributed", "0 → 1", "went web/keep-alive transport exit-before-deregistration 20 → 0",
		"stayed web/fresh transport exit-before-deregistration 80 → 80",
		"appeared restarts Pod/db-1", "went restarts Pod/db-0", "stayed restarts Pod/web-* warning → error 1 → 1",
		"web/keep-alive 1,500 20 → 0", "web/keep-alive upgrade 20 → 0", "39 ms → 78 ms (+100%)")

	text := written(t, func(w io.Writer) error { return Compare(w, a, stillborn(t)) })
	wantInOrder(t, text, "fail → inconclusive", "B is inconclusive", "only in A web/fresh", "80 → –")
	wantTimes(t, text, 0, "went web/")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestEveryFormatTakesEveryRunAndReturnsAFailedWrite(t *testing.T) {
	empty := maderun.Record(t, results.Run{}, func(*results.Writer) {})
	alone := loadOnly(t, 10, func(*results.Sample) {})
	for name, write := range formats {
		for _, j := range []*judge.Judgement{empty, stillborn(t), alone} {
			if text := render(t, name, j); strings.Contains(text, "%!") || (name != "html" && strings.Contains(text, "NaN")) {
				t.Errorf("%s:\n%s", name, text)
			}
		}
		if err := write(fullDisk{}, alone); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
