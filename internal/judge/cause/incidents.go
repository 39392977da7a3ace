package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

const (
	// Beyond maxIncidents, a failure joins the latest incident of its kind however long ago that was.
	maxIncidents  = 1000
	maxRequestIDs = 10
	maxSymptoms   = 8
)

// incidentKey is what the failures of one incident have in common.
type incidentKey struct {
	stream *tally.Stream
	class  results.Class
	// beforeUpgrade keeps the baseline's failures apart from what the upgrade did.
	beforeUpgrade bool
	origin        results.Origin
	Diagnosis
}

// Incident is failures close in time that share a stream, class and diagnosis.
type Incident struct {
	incidentKey
	*run
	rule Rule
	// sent spans the times at which its requests went out, and done those at which they failed.
	sent, done  timeline.Span
	count       int64
	longestWait time.Duration
	// bySlowness is true if a slow machine could explain any of its failures.
	bySlowness bool
	// firstDue and firstDetail are those of the first request to be recorded.
	firstDue    time.Duration
	firstDetail string
	symptoms    map[string]int64
	requestIDs  []string
	// frontPods are those that had its connections, in order of appearance.
	frontPods []*timeline.PodLife
}

// span runs from the first request going out to the last one failing.
func (in *Incident) span() timeline.Span { return timeline.Between(in.sent.From, in.done.To) }

// roll is the one in which the first request failed.
func (in *Incident) roll() timeline.RollSpan { return in.timeline.RollAt(in.done.From) }

// newVersion is the chart version that the incident's roll went to.
func (in *Incident) newVersion() string { return in.timeline.Version(in.roll().Release) }

func (in *Incident) isNear(s *results.Sample) bool {
	gap := in.stream.BurstGap()
	return in.sent.Widened(gap, gap).Contains(s.Sent()) || in.done.Widened(gap, gap).Contains(s.Done())
}

func (in *Incident) add(s *results.Sample, frontPod *timeline.PodLife) {
	in.sent.Include(s.Sent())
	in.done.Include(s.Done())
	in.count++
	in.longestWait = max(in.longestWait, s.Done()-s.Sent())
	name := symptomName(s)
	if len(in.symptoms) >= maxSymptoms && in.symptoms[name] == 0 {
		name = "other"
	}
	in.symptoms[name]++
	if id := s.Failure.RequestID; id != "" && len(in.requestIDs) < maxRequestIDs {
		in.requestIDs = append(in.requestIDs, id)
	}
	if frontPod != nil && !slices.Contains(in.frontPods, frontPod) {
		in.frontPods = append(in.frontPods, frontPod)
	}
}

func symptomName(s *results.Sample) string {
	switch f := s.Failure; {
	case s.Class == results.Transport:
		return string(f.Kind)
	case s.Class == results.Platform && f.Reason != "":
		return fmt.Sprintf("%d %s/%s", s.Status, f.Component, f.Reason)
	case s.Class == results.Platform:
		return fmt.Sprintf("%d %s", s.Status, f.Component)
	case f.Kind == results.WrongExit:
		return fmt.Sprintf("exit %d", s.Status)
	case f.Kind == results.SessionRefused:
		return fmt.Sprintf("%d to a session", s.Status)
	case f.Kind == results.WrongStatus:
		return strconv.Itoa(s.Status)
	default:
		return fmt.Sprintf("%d with the wrong %s", s.Status, f.Kind)
	}
}

// grouper gathers failures into incidents.
type grouper struct {
	run    *run
	all    []*Incident
	latest map[incidentKey]*Incident
	// lastOfStream spares a look-up, since a stream's next failure mostly joins the same incident as its last.
	lastOfStream []*Incident
}

func newGrouper(whole *run, streams int) *grouper {
	return &grouper{run: whole, latest: map[incidentKey]*Incident{}, lastOfStream: make([]*Incident, streams)}
}

// add takes the sample as it was recorded, since a Failure may have recast it as a call to a webhook.
func (g *grouper) add(s *results.Sample, f *Failure, found *match) {
	key := incidentKey{f.stream, s.Class, f.timeline.BeforeUpgrade(s), found.origin, found.Diagnosis}
	in := g.lastOfStream[s.Stream]
	if in == nil || in.incidentKey != key {
		in = g.latest[key]
	}
	if in == nil || (!in.isNear(s) && len(g.all) < maxIncidents) {
		in = &Incident{
			incidentKey: key, rule: found.rule, run: g.run,
			sent: timeline.Empty(), done: timeline.Empty(), firstDue: s.Due, firstDetail: s.Failure.Detail,
			symptoms: map[string]int64{}, requestIDs: []string{},
		}
		g.latest[key] = in
		g.all = append(g.all, in)
	}
	g.lastOfStream[s.Stream] = in
	in.add(s, f.pod)
	in.bySlowness = in.bySlowness || found.bySlowness
}

// describeAll describes the incidents in the order in which they began.
func (g *grouper) describeAll() []results.Incident {
	slices.SortStableFunc(g.all, func(a, b *Incident) int { return cmp.Compare(a.sent.From, b.sent.From) })
	// With no trace, only the failures themselves show how long routes trailed.
	for _, in := range g.all {
		if in.Cause == ExitBeforeDeregistration {
			g.run.routeLag = max(g.run.routeLag, in.sent.To-in.Pod.Deleted)
		}
	}
	described := make([]results.Incident, len(g.all))
	for i, in := range g.all {
		described[i] = in.describe(g.all)
	}
	return described
}
