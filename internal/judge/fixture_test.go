package judge

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

// fixture is a made-up run: one stream at 10 a second for 30 s, and an upgrade at 10 s in which pod new,
// Ready at 12 s, replaces pod old, which is deleted then, exits at 16 s and is gone at 17 s.
type fixture struct {
	run     results.Run
	events  []results.Event
	samples []results.Sample
	// killed leaves the run without its end.
	killed bool
}

func at(seconds float64) time.Duration { return time.Duration(seconds*1000+0.5) * time.Millisecond }

func pod(owner, name, ip string) results.Pod {
	return results.Pod{
		UID:       name,
		Namespace: "ns",
		Name:      name,
		Owner:     "Deployment/" + owner,
		Revision:  name,
		IP:        ip,
		Ready:     true,
		Grace:     30 * time.Second,
		Labels: map[string]string{
			"app": owner,
		},
		Containers: []results.Container{{Name: "app", Image: name, Running: true, PreStop: true}},
	}
}

var (
	oldPod = pod("web", "old", "10.0.0.1")
	newPod = pod("web", "new", "10.0.0.2")
)

func (f *fixture) add(seconds float64, event results.Event) {
	event.At = at(seconds)
	f.events = append(f.events, event)
}

func (f *fixture) endpoints(seconds float64, service string, ready ...string) {
	f.add(seconds, results.Event{Endpoints: &results.Endpoints{Service: "ns/" + service, Ready: ready}})
}

func exited(pod results.Pod, code int) results.Pod {
	pod.Ready, pod.Containers = false, slices.Clone(pod.Containers)
	pod.Containers[0].Exit = &results.Exit{ContainerID: pod.Name, Code: code, Reason: "Error"}
	return pod
}

func (f *fixture) remove(pod results.Pod, deleted, stopped float64, code int) {
	pod.Terminating = true
	f.add(deleted, results.Event{Pod: new(pod)})
	pod = exited(pod, code)
	f.add(stopped, results.Event{Pod: new(pod)})
	pod.Gone = true
	f.add(stopped+1, results.Event{Pod: new(pod)})
}

func (f *fixture) without(unwanted func(results.Event) bool) {
	f.events = slices.DeleteFunc(f.events, unwanted)
}

// withBackend puts a tier behind the web pods, whose old pod is deleted at 20 s and exits at 24 s.
func (f *fixture) withBackend() {
	before, after := pod("db", "db-old", "10.0.1.1"), pod("db", "db-new", "10.0.1.2")
	f.add(1, results.Event{Pod: &before})
	f.endpoints(1, "db", "db-old")
	f.add(2, results.Event{Link: &results.Link{From: oldPod.IP, To: before.IP}})
	f.add(11, results.Event{Pod: &after})
	f.endpoints(11, "db", "db-old", "db-new")
	f.endpoints(20, "db", "db-new")
	f.remove(before, 20, 24, 0)
	f.without(func(e results.Event) bool { return e.Roll != nil && e.Roll.Converged })
	f.add(25, results.Event{Roll: &results.Roll{Release: 1, Converged: true}})
}

func soundRun() *fixture {
	f := &fixture{run: results.Run{
		Releases: []results.Release{{Version: "1.0.0"}, {Version: "1.1.0"}},
		Rules:    results.Rules{Edition: results.CurrentEdition, MinExposed: 20},
		Streams: []results.Stream{
			{
				Name:        "web",
				Service:     "ns/web",
				Rate:        10,
				Connections: 2,
				Timeout:     2 * time.Second,
				Budget:      results.Budget{StallOver: time.Second},
			},
		},
	}}
	f.add(1, results.Event{Pod: new(oldPod)})
	f.endpoints(1, "web", "old")
	f.add(1, results.Event{Access: &results.Access{Service: "ns/web", Traced: true}})
	f.add(2, results.Event{Phase: &results.Phase{Name: results.PhaseBaseline}})
	f.add(9.9, results.Event{Phase: &results.Phase{Name: results.PhaseUpgrade}})
	f.add(10, results.Event{Roll: &results.Roll{Release: 1}})
	f.add(12, results.Event{Pod: new(newPod)})
	f.endpoints(12, "web", "new")
	f.remove(oldPod, 12, 16, 0)
	f.add(17, results.Event{Roll: &results.Roll{Release: 1, Converged: true}})
	f.add(32, results.Event{LoadEnd: &results.LoadEnd{Scheduled: []int64{300}}})
	for i := range 300 {
		s := results.Sample{
			Seq:     uint64(i),
			Due:     at(2 + float64(i)/10),
			Latency: 30 * time.Millisecond,
			Class:   results.OK,
			Status:  200,
			Conn:    1,
			Reused:  true,
			Backend: oldPod.IP,
		}
		if s.Due >= at(13) {
			s.Conn, s.Backend = 2, newPod.IP
		}
		f.samples = append(f.samples, s)
	}
	return f
}

// change applies edits to the requests due from one time up to, but not including, another.
func (f *fixture) change(from, to float64, edits ...func(*results.Sample)) {
	for i := range f.samples {
		if s := &f.samples[i]; s.Due >= at(from) && s.Due < at(to) {
			for _, edit := range edits {
				edit(s)
			}
		}
	}
}

func broke(kind results.Kind, stage results.Stage, after float64) func(*results.Sample) {
	return func(s *results.Sample) {
		s.Class, s.Status, s.Latency, s.Reused = results.Transport, 0, at(after), stage != results.Dialing
		s.Failure = results.Failure{Kind: kind, Stage: stage, RequestID: fmt.Sprint("id-", s.Seq)}
	}
}

var refused = broke(results.Refused, results.Dialing, 0.001)

func answered(status int) func(*results.Sample) {
	return func(s *results.Sample) {
		s.Class, s.Status, s.Failure = results.Unattributed, status, results.Failure{
			Kind:  results.WrongStatus,
			Stage: results.Reading,
		}
	}
}

func on(ip string) func(*results.Sample) { return func(s *results.Sample) { s.Backend = ip } }

func (f *fixture) judge(t *testing.T) results.Result {
	t.Helper()
	return f.judgement(t).Result
}

func (f *fixture) judgement(t *testing.T) *Judgement {
	t.Helper()
	path := t.TempDir()
	writer, err := results.Create(path, f.run, &redact.Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range f.samples {
		writer.Sample(&f.samples[i])
	}
	for _, event := range f.events {
		writer.Event(event)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	dir, err := results.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	dir.Events = slices.DeleteFunc(dir.Events, func(e results.Event) bool { return e.End != nil && f.killed })
	judgement := Judge(dir)
	for _, s := range judgement.Result.Streams {
		if s.Scheduled != s.OK+s.Transport+s.Platform+s.Unattributed+s.Unsent {
			t.Errorf("the ledger does not add up: %+v", s.Ledger)
		}
	}
	return judgement
}

func says(lines []string, part string) bool { return strings.Contains(strings.Join(lines, "\n"), part) }

// loadUntil sends more requests like the last, to the pod at an address, and ends the load there.
func (f *fixture) loadUntil(end float64, ip string) {
	for s := f.samples[len(f.samples)-1]; s.Due+at(0.1) < at(end); {
		s.Seq, s.Due, s.Backend = s.Seq+1, s.Due+at(0.1), ip
		f.samples = append(f.samples, s)
	}
	f.without(func(e results.Event) bool { return e.LoadEnd != nil })
	f.add(end, results.Event{LoadEnd: &results.LoadEnd{Scheduled: []int64{int64(len(f.samples))}}})
}

// editPod changes every record of a pod.
func (f *fixture) editPod(name string, edit func(*results.Pod)) {
	for _, e := range f.events {
		if e.Pod != nil && e.Pod.Name == name {
			e.Pod.Containers = slices.Clone(e.Pod.Containers)
			edit(e.Pod)
		}
	}
}

// verdictCase is a change to a fixture, with the verdict that it must get and words that its result must have.
type verdictCase struct {
	edit func(*fixture)
	want results.Verdict
	said string
}

func testVerdicts(t *testing.T, base func() *fixture, cases map[string]verdictCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := base()
			c.edit(f)
			got := f.judge(t)
			said := got.Reasons
			for _, finding := range got.Findings {
				said = append(said, finding.String())
			}
			if got.Verdict != c.want || !says(said, c.said) {
				t.Errorf("got %s with %q, want %s with %q", got.Verdict, said, c.want, c.said)
			}
		})
	}
}

const pass, fail, inconclusive = results.Pass, results.Fail, results.Inconclusive
