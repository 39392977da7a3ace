package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/budget"
	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// This file decides whether a failure that slowness could explain is the machine's or the release's.

const (
	// backlog is how long after a machine was starved its late work can still fail a request.
	backlog = 5 * time.Second
	// crowdedShare is the share of the CPUs that work outside the cluster must take to be blamed.
	crowdedShare = 0.5
)

// blameMachine says why the machine may be the cause of slowness during a span, if it may be.
func (r *record) blameMachine(during timeline.Span, out *notes) (reason string, blamed bool) {
	t, during := r.timeline, during.Widened(backlog, 0)
	if !r.follows(results.OutagesEdition) || !t.ClusterStarved(during) {
		return "", false
	}
	const starved = "the machine was starved of CPU then"
	control, held := t.Control()
	if !held {
		out.wantsControl = true
		return starved + ", and no control showed by what", true
	}
	others := max(t.OthersShare(during), t.OthersShare(control))
	switch {
	case slices.ContainsFunc(r.counts.Streams, r.staysDownInControl):
		return "", false
	case others >= crowdedShare:
		return fmt.Sprintf("%s, while work outside the cluster took %.0f%% of it; run this on a quieter machine",
			starved, others*100), true
	case t.MostlyStarved(t.Baseline()) && t.MostlyStarved(control):
		return starved + ", as it was in the baseline and in a control with no upgrade; run this on a larger machine", true
	}
	// The machine had room before the upgrade, or again after it, so it was the upgrade that starved it.
	return "", false
}

// staysDownInControl tells a slow release, which stalls most requests, from a busy machine, which stalls some.
func (r *record) staysDownInControl(stream *tally.Stream) bool {
	if tally.FellBehind(stream.Late, stream.Total.Scheduled) {
		return false
	}
	return slices.ContainsFunc(stream.Accounts, func(account *tally.Account) bool {
		return account.Part == tally.Control && 2*max(account.Stalls, account.Failed()) > account.Sent()
	})
}

// breachesNotTheMachines returns the breaches that stand, and notes the others as reasons why the run is inconclusive.
func (r *record) breachesNotTheMachines(stream *tally.Stream, slow []budget.SlowBreach, out *notes) (stand []string) {
	for _, breach := range slow {
		if reason, blamed := r.blameMachine(breach.During, out); blamed {
			out.inconclusive("%s: %s, but %s", stream.Name, breach.Text, reason)
		} else {
			stand = append(stand, breach.Text)
		}
	}
	return stand
}

// addUnlessMachines adds a finding that slowness during a span could explain.
func (r *record) addUnlessMachines(finding results.Finding, during timeline.Span, out *notes) {
	if finding.Severity == results.SeverityError {
		if reason, blamed := r.blameMachine(during, out); blamed {
			out.doubt(finding, reason)
			return
		}
	}
	out.addFinding(finding)
}

// addStuck doubts a stuck rollout if a starved machine may have kept a pod from starting before its probe killed it.
func (r *record) addStuck(finding results.Finding, at time.Duration, out *notes) {
	for _, pod := range r.timeline.Pods {
		starting := timeline.Between(pod.Created, at)
		if pod.Workload() == finding.Object && pod.KilledWhileStarting() && r.timeline.MostlyStarved(starting) {
			r.addUnlessMachines(finding, starting, out)
			return
		}
	}
	out.addFinding(finding)
}
