package cause

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// unknown is the rule for a failure that no other rule matches.
type unknown struct{}

func (unknown) Match(f *Failure) (*Diagnosis, bool) {
	if f.followsUpgrade() && f.isPodless() {
		return f.blame(results.Unknown, nil), true
	}
	return f.blame(results.Unknown, f.pod), true
}

func (r unknown) match(f *Failure) match {
	found, _ := r.Match(f)
	return match{Diagnosis: *found, rule: r}
}

func (unknown) Explain(in *Incident) (e Explanation) {
	switch {
	case in.timeline.LoadOnly:
		e.addEvidence("No cluster was watched, so there is nothing to tie the failure to.")
	case in.beforeUpgrade:
		e.addEvidence("It failed before the upgrade began.")
	default:
		e.addEvidence("What the cluster did around %s fits none of the known causes.", in.timeline.Clock(in.sent.From))
		e.addMeanwhile(in)
		e.addDifferences(in, func(results.Difference) bool { return true })
	}
	if in.Pod == nil {
		return e
	}
	if exit, down := in.Pod.CrashDuring(in.span()); down {
		e.addEvidence("%s", DescribeCrash(in.timeline, in.Pod, exit))
	} else if in.Pod.Deleted <= in.done.To {
		e.addEvidence("The pod that had the connection was terminating, since %s.", in.timeline.Clock(in.Pod.Deleted))
	}
	for _, line := range in.logs.Before(in.Pod, in.done.From+timeline.WatchLag) {
		e.addEvidence("Its log by then: %s", line)
	}
	return e
}

func (unknown) showsStaleRoute(f *Failure, _ Diagnosis) bool { return f.looksMisrouted() }

const (
	// meanwhile is how long before an incident a change in the cluster is worth telling.
	meanwhile   = 5 * time.Second
	mostChanges = 6
)

// addMeanwhile lists the changes in the cluster that came nearest to the incident's start.
func (e *Explanation) addMeanwhile(in *Incident) {
	type change struct {
		at   time.Duration
		what string
	}
	var changes []change
	for _, pod := range in.timeline.Pods {
		name := "pod " + pod.Name
		changes = append(changes, change{pod.FirstReady(), name + " turned Ready"},
			change{pod.Deleted, name + " began to leave"}, change{pod.Ended, name + " ended"})
	}
	for _, config := range in.timeline.Changes {
		changes = append(changes, change{config.At, config.Name + " changed"})
	}
	for _, service := range in.stream.Route.ServiceChanges {
		changes = append(changes, change{service.From, "the Service changed"})
	}
	around := in.span().Widened(meanwhile, timeline.WatchLag)
	changes = slices.DeleteFunc(changes, func(c change) bool { return !around.Contains(c.at) })
	slices.SortStableFunc(changes, func(a, b change) int {
		return cmp.Compare(distance(a.at, in.sent.From), distance(b.at, in.sent.From))
	})
	changes = changes[:min(len(changes), mostChanges)]
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var told []string
	for _, c := range changes {
		told = append(told, c.what+" at "+in.timeline.Clock(c.at))
	}
	e.addEvidence("In those seconds %s.", cmp.Or(strings.Join(told, "; "), "no pod, Service or config changed"))
}
