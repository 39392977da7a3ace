package cause

import (
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// Attribution says whose each failure and stall is. Budgets are judged from it.
type Attribution struct {
	Incidents []results.Incident

	injected map[*tally.Account]*tally.Counts
	costs    map[*timeline.FaultLife]FaultCost
}

// FaultCost is what one fault did to all streams.
type FaultCost struct {
	Failures int64
	// LastFailure is when the last of them went out.
	LastFailure time.Duration
	// Lasting is true if they were still coming when the load ended.
	Lasting bool
}

// Injected returns the part of an account's failures and stalls that the plan's faults caused.
func (a *Attribution) Injected(account *tally.Account) tally.Counts {
	if counts := a.injected[account]; counts != nil {
		return *counts
	}
	return tally.Counts{}
}

// CostOf returns what a fault did to all streams.
func (a *Attribution) CostOf(fault *timeline.FaultLife) FaultCost { return a.costs[fault] }

// Attribute makes a second pass over the samples, since a cause rests on the counts of the whole run.
func Attribute(dir *results.Dir, t *timeline.Timeline, counts *tally.Run, logs *timeline.Logs) *Attribution {
	a := &Attribution{
		Incidents: []results.Incident{},
		injected:  map[*tally.Account]*tally.Counts{}, costs: map[*timeline.FaultLife]FaultCost{},
	}
	hasFaults := len(t.Faults) > 0
	needsPass := func(s *tally.Stream) bool { return s.Total.Failed() > 0 || (s.Stalls > 0 && hasFaults) }
	if !slices.ContainsFunc(counts.Streams, needsPass) {
		return a
	}
	incidents, webhooks, failure := newGrouper(logs, len(counts.Streams)), webhookRoutes{}, &Failure{}
	// The first pass has reported any damage.
	_ = dir.Samples(func(s *results.Sample) {
		stream := counts.Streams[s.Stream]
		if hasFaults && s.Class != results.Unsent && !t.BeforeUpgrade(s) {
			a.chargeStall(stream, s)
		}
		if !s.Failed() {
			return
		}
		failure.load(s, stream, t, webhooks)
		found := diagnose(failure)
		incidents.add(s, failure, found)
		if found.Fault != nil {
			a.chargeFailure(found.Fault, stream, s)
		}
	})
	a.Incidents = incidents.describeAll()
	return a
}

func (a *Attribution) injectedInto(account *tally.Account) *tally.Counts {
	if a.injected[account] == nil {
		a.injected[account] = &tally.Counts{}
	}
	return a.injected[account]
}

// chargeStall excuses a request that was slow while a fault was in force on its stream's path.
func (a *Attribution) chargeStall(stream *tally.Stream, s *results.Sample) {
	account := stream.AccountOf(s)
	if stream.Stalled(s, account) && stream.Route.UnderFault(timeline.Between(s.Sent(), s.Done())) {
		a.injectedInto(account).Stalls++
	}
}

// chargeFailure moves one failure from its stream's account to a fault's.
func (a *Attribution) chargeFailure(fault *timeline.FaultLife, stream *tally.Stream, s *results.Sample) {
	account := stream.AccountOf(s)
	injected := a.injectedInto(account)
	injected.Add(s.Class, 1)
	if account.IsSoak {
		injected.AddBySecond(s)
	}
	cost := a.costs[fault]
	cost.Failures++
	cost.LastFailure = max(cost.LastFailure, s.Sent())
	cost.Lasting = cost.Lasting || stream.NearLoadEnd(s.Due)
	a.costs[fault] = cost
}
