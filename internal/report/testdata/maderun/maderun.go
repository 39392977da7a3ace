// Package maderun writes run directories with no cluster, for the tests of the reports here and in a browser.
package maderun

import (
	"cmp"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

// Hostile has something that each format would act on, if it took the text for its own.
const Hostile = "\x1b[2J\x1b]0;x\a\u009b31m\u202e\x00\xff\ufffe " +
	"</script><img src=/x id=injected onerror=\"window.injected=1\"><!-- ]]> &amp; " +
	"a|b c\\|d `e` ``f`` **g** _h_ ~~i~~ [j](/k) ![l](/m) @octocat #12 GH-3 :tada: $n$ " +
	"https://link.test www.link.test me@link.test\n::error::o\r\n# p ##[error]q ##vso[r]"

// The upgrade begins at UpgradeAt. A pod is replaced every Turn, the first from a Turn after that.
const (
	UpgradeAt = 20 * time.Second
	loadAt    = 10 * time.Second
)

// Test is the part of a test or benchmark that is needed here.
type Test interface {
	Helper()
	TempDir() string
	Fatal(...any)
}

// Shape says what run to make. The zero value is a clean upgrade of two pods, under two streams for 30 s.
type Shape struct {
	Pods int           // of each release
	Turn time.Duration // 5 s by default
	Rate float64       // of each stream, 50 by default
	// Abrupt has each old pod refuse connections for a while after its deletion.
	Abrupt bool
	// Text is added to everything that comes from a user, a server or a cluster.
	Text string
	// Suffix ends the names of pods, as Kubernetes would choose it.
	Suffix string
	Edit   func(*results.Run)
	Sample func(*results.Sample)
	Events []results.Event
}

// Record writes a run and judges it.
func Record(t Test, run results.Run, write func(*results.Writer)) *judge.Judgement {
	t.Helper()
	path := t.TempDir()
	w, err := results.Create(path, run, &redact.Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	write(w)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	dir, err := results.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return judge.Judge(dir)
}

// Upgrade makes a rolling upgrade of shop from 1.4.2 to 1.5.0.
func Upgrade(t Test, s Shape) *judge.Judgement {
	t.Helper()
	s.Pods, s.Turn = cmp.Or(s.Pods, 2), cmp.Or(s.Turn, 5*time.Second)
	s.Rate, s.Suffix = cmp.Or(s.Rate, 50), cmp.Or(s.Suffix, "x2k9p")
	run := results.Run{
		ID: "made" + s.Text, Scenario: "shop" + s.Text, Leg: "n-1" + s.Text,
		Releases: []results.Release{
			{Name: "shop" + s.Text, Version: "1.4.2" + s.Text}, {Name: "shop" + s.Text, Version: "1.5.0" + s.Text},
		},
		Streams: []results.Stream{
			{
				Name: "web/keep-alive" + s.Text, Method: "GET", Target: "web:80/" + s.Text, Rate: s.Rate, Connections: 4,
				Service: s.service(),
			},
			{Name: "web/fresh" + s.Text, Method: "GET", Target: "web:80/" + s.Text, Rate: s.Rate, Service: s.service()},
		},
	}
	if s.Edit != nil {
		s.Edit(&run)
	}
	return Record(t, run, func(w *results.Writer) {
		s.cluster(w)
		scheduled := s.load(w)
		end := results.Event{At: s.end(), LoadEnd: &results.LoadEnd{Scheduled: []int64{scheduled, scheduled}}}
		for _, e := range append(s.Events, end) {
			w.Event(e)
		}
	})
}

func (s *Shape) service() string               { return "shop/web" + s.Text }
func (s *Shape) deleted(pod int) time.Duration { return UpgradeAt + time.Duration(pod+1)*s.Turn }
func (s *Shape) end() time.Duration            { return s.deleted(s.Pods + 1) }

func address(release, pod int) string { return fmt.Sprintf("10.%d.%d.%d", release, pod/200, pod%200+1) }

func (s *Shape) pod(release, i int) results.Pod {
	// Its log's file is named after it.
	markup := ""
	if s.Text != "" {
		markup = "<img id=injected>`@octocat`"
	}
	return results.Pod{
		UID: fmt.Sprintf("%d-%d", release, i), Namespace: "shop",
		Name:  fmt.Sprintf("web-%d-%d-%s%s", release, i, s.Suffix, markup),
		Owner: "Deployment/web", Revision: fmt.Sprint(release), IP: address(release, i), Grace: 30 * time.Second,
		Containers: []results.Container{{Name: "app"}},
	}
}

func (s *Shape) cluster(w *results.Writer) {
	var ready []string
	endpoints := func(at time.Duration) {
		w.Event(results.Event{At: at, Endpoints: &results.Endpoints{Service: s.service(), Ready: ready}})
	}
	arrive := func(at time.Duration, pod results.Pod) {
		w.Event(results.Event{At: at, Pod: &pod})
		pod.Ready, ready = true, append(ready, pod.Name)
		w.Event(results.Event{At: at + time.Second, Pod: &pod})
	}
	for _, e := range []results.Event{
		{At: 1, Cluster: &results.Cluster{Name: "made" + s.Text, Namespace: "shop", Nodes: 1}},
		{
			At: 5 * time.Second, Access: &results.Access{
				Service: s.service(), Address: "127.0.0.1:30080", Via: "node-address", Traced: true,
			},
		},
		{At: loadAt, Phase: &results.Phase{Name: results.PhaseBaseline}},
		{At: UpgradeAt, Phase: &results.Phase{Name: results.PhaseUpgrade}},
		{At: UpgradeAt, Roll: &results.Roll{Release: 1}},
		{At: UpgradeAt, Step: &results.Step{Number: 1, Title: "upgrade to shop 1.5.0" + s.Text}},
		{At: UpgradeAt + 2*time.Second, Step: &results.Step{Number: 1, Title: "upgrade to shop 1.5.0" + s.Text, Ended: true}},
		{
			At: UpgradeAt + 2*time.Second, Hook: &results.Hook{
				Name: "migrate" + s.Text, Kind: "Job", Events: []string{"pre-upgrade"}, Outcome: "Succeeded", From: UpgradeAt,
				To: UpgradeAt + time.Second,
			},
		},
		{At: s.deleted(s.Pods), Roll: &results.Roll{Release: 1, Converged: true}},
	} {
		w.Event(e)
	}
	for i := range s.Pods {
		arrive(time.Second, s.pod(0, i))
	}
	endpoints(2 * time.Second)
	for i := range s.Pods {
		old, at := s.pod(0, i), s.deleted(i)
		arrive(at-2*time.Second, s.pod(1, i))
		endpoints(at - time.Second)
		old.Ready, old.Terminating, ready = true, true, ready[1:]
		w.Event(results.Event{At: at, Pod: &old})
		endpoints(at + 10*time.Millisecond)
		old.Ready, old.Containers[0].Exit = false, &results.Exit{ContainerID: old.UID, Reason: "Completed" + s.Text}
		w.Event(results.Event{At: at + 300*time.Millisecond, Pod: &old})
		old.Gone = true
		w.Event(results.Event{At: at + time.Second, Pod: &old})
		w.Log(&old, "app", fmt.Appendf(nil, "%s stopping on SIGTERM%s\n", w.Start().Add(at).Format(time.RFC3339Nano), s.Text))
	}
	for at := time.Second; at < s.end(); at += max(time.Second, s.end()/10_000) {
		w.Event(results.Event{
			At: at, Pressure: &results.Pressure{
				Source: "host" + s.Text, Busy: 0.3 + float64(at/time.Second%4)/20, Stalled: new(0.1),
			},
		})
	}
}

func (s *Shape) load(w *results.Writer) (scheduled int64) {
	interval := time.Duration(float64(time.Second) / s.Rate)
	for due := loadAt; due < s.end(); due += interval {
		// Requests go to the next pod to leave, until routes have dropped it.
		pod := int(max(0, due-UpgradeAt-max(interval, 800*time.Millisecond)) / s.Turn)
		for stream := range 2 {
			sample := results.Sample{
				Stream: stream, Seq: uint64(scheduled), Due: due, Latency: time.Duration(30+scheduled%10) * time.Millisecond,
				Class: results.OK, Status: 200, Conn: uint64(scheduled%4 + 1), Backend: address(1, 0),
			}
			if pod < s.Pods {
				sample.Backend = address(0, pod)
			}
			if s.Abrupt && pod < s.Pods && due >= s.deleted(pod) && (stream == 1 || scheduled%4 == 0) {
				sample.Class, sample.Status, sample.Latency = results.Transport, 0, time.Millisecond
				sample.Failure = results.Failure{
					Kind: results.Refused, Stage: results.Dialing, RequestID: fmt.Sprintf("id-%d-%d%s", stream, scheduled, s.Text),
				}
			}
			if s.Sample != nil {
				s.Sample(&sample)
			}
			w.Sample(&sample)
		}
		scheduled++
	}
	return scheduled
}

// Spoiled is an upgrade that failed in every way, with Hostile in every text.
func Spoiled(t Test) *judge.Judgement {
	t.Helper()
	at := UpgradeAt + time.Second
	return Upgrade(t, Shape{
		Abrupt: true, Text: Hostile,
		Edit: func(run *results.Run) {
			run.Alterations = []string{Hostile}
			run.Rules.Metrics = []results.Metric{
				{Name: Hostile, Streams: []string{run.Streams[0].Name}, Class: results.Transport},
			}
		},
		Sample: func(s *results.Sample) {
			if s.Due == at {
				s.Class, s.Status, s.Failure = results.Platform, 503, results.Failure{
					Kind: results.WrongStatus, Component: Hostile, Reason: Hostile, Detail: Hostile, RequestID: Hostile,
				}
			}
		},
		Events: []results.Event{
			{At: at, Warning: &results.Warning{Object: Hostile, Reason: Hostile, Message: Hostile}},
			{
				At: at, Finding: &results.Finding{
					Check: Hostile, Severity: results.SeverityError, Object: Hostile, Field: Hostile, Message: "::error::" + Hostile,
					Fix: Hostile,
				},
			},
			{
				At: at, Finding: &results.Finding{
					Check: "::warning::s", Severity: results.SeverityError, Message: "- t", Waived: Hostile,
				},
			},
			{At: at, Config: &results.Config{Namespace: Hostile, Name: Hostile}},
			{At: at, Gap: &results.Gap{Watch: Hostile, Since: UpgradeAt, Error: Hostile}},
			{At: at, NotTested: &results.NotTested{What: Hostile, Why: Hostile}},
			{At: at, Problem: &results.Problem{Message: Hostile}},
		},
	})
}
