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

	charges     map[*tally.Account]*Charges
	costs       map[*timeline.FaultLife]FaultCost
	stallCauses map[*tally.Stream]map[string]int64
}

// FaultCost is what one fault did to all streams.
type FaultCost struct {
	Failures int64
	// LastFailure is when the last of them went out.
	LastFailure time.Duration
	// Lasting is true if they were still coming when the load ended.
	Lasting bool
}

// ChargesTo returns what counts against an account's budget.
func (a *Attribution) ChargesTo(account *tally.Account) *Charges {
	if charges := a.charges[account]; charges != nil {
		return charges
	}
	return &Charges{}
}

// CostOf returns what a fault did to all streams.
func (a *Attribution) CostOf(fault *timeline.FaultLife) FaultCost { return a.costs[fault] }

// StallCauses counts the stalls of a stream that ended well by what they met, commonest first.
func (a *Attribution) StallCauses(stream *tally.Stream) []results.Symptom {
	return commonestFirst(a.stallCauses[stream])
}

// run is what the rules may know of the whole run.
type run struct {
	timeline *timeline.Timeline
	logs     *timeline.Logs
	rules    *results.Rules
	// routeLag is the longest that new connections were seen to go to a deleted pod.
	routeLag time.Duration
	webhooks webhookRoutes
	// recentFacts are those of each stream's latest bursts.
	recentFacts [][]*burstFacts
}

// Attribute makes a second pass over the samples, since a cause rests on the counts of the whole run.
func Attribute(dir *results.Dir, t *timeline.Timeline, counts *tally.Run, logs *timeline.Logs) *Attribution {
	a := &Attribution{
		Incidents: []results.Incident{}, charges: map[*tally.Account]*Charges{},
		costs: map[*timeline.FaultLife]FaultCost{}, stallCauses: map[*tally.Stream]map[string]int64{},
	}
	if !slices.ContainsFunc(counts.Streams, func(s *tally.Stream) bool { return s.Total.Failed()+s.Stalls > 0 }) {
		return a
	}
	whole := &run{
		timeline: t, logs: logs, rules: &dir.Run.Rules, routeLag: counts.RouteLag(),
		webhooks: webhookRoutes{}, recentFacts: make([][]*burstFacts, len(counts.Streams)),
	}
	incidents, failure := newGrouper(whole, len(counts.Streams)), &Failure{run: whole}
	// The first pass has reported any damage.
	_ = dir.Samples(func(s *results.Sample) {
		stream := counts.Streams[s.Stream]
		if s.Class == results.OK && stream.Stalls > 0 && !t.BeforeUpgrade(s) {
			a.noteIfStalled(t, stream, s)
		}
		if !s.Failed() {
			return
		}
		failure.load(s, stream)
		found := diagnose(failure)
		found.origin, found.bySlowness = failure.origin(&found), failure.mayBeSlowness(&found)
		incidents.add(s, failure, &found)
		if !t.BeforeUpgrade(s) {
			a.chargeFailure(s, failure, &found)
		}
	})
	a.Incidents = incidents.describeAll()
	return a
}

// chargeFailure takes the sample as it was recorded, since a Failure may have recast it as a call to a webhook.
func (a *Attribution) chargeFailure(s *results.Sample, f *Failure, found *match) {
	account := f.stream.AccountAt(s.Due)
	if account == nil || (found.origin == results.OriginInherited && f.rules.Gate == results.GateCandidate) {
		return
	}
	if f.stream.Stalled(s, account.Budget.StallOver) {
		a.chargeStall(f.stream, account, s, found.bySlowness)
	}
	if found.Fault == nil {
		a.openCharges(account).line(s.Class, found.Cause).add(s, account, found.bySlowness)
		return
	}
	cost := a.costs[found.Fault]
	cost.Failures++
	cost.LastFailure = max(cost.LastFailure, s.Sent())
	cost.Lasting = cost.Lasting || f.stream.NearLoadEnd(s.Due)
	a.costs[found.Fault] = cost
}

func (a *Attribution) noteIfStalled(t *timeline.Timeline, stream *tally.Stream, s *results.Sample) {
	account := stream.AccountAt(s.Due)
	if account == nil || !stream.Stalled(s, account.Budget.StallOver) {
		return
	}
	a.chargeStall(stream, account, s, true)
	if a.stallCauses[stream] == nil {
		a.stallCauses[stream] = map[string]int64{}
	}
	a.stallCauses[stream][stallCause(t, stream, s)]++
}

// chargeStall excuses a request that was slow while a fault was in force on its stream's path.
func (a *Attribution) chargeStall(stream *tally.Stream, account *tally.Account, s *results.Sample, bySlowness bool) {
	if !stream.Route.UnderFault(timeline.Between(s.Sent(), s.Done())) {
		a.openCharges(account).Stalls.add(s, account, bySlowness)
	}
}

func (a *Attribution) openCharges(account *tally.Account) *Charges {
	charges := a.charges[account]
	if charges == nil {
		charges = &Charges{ByCause: map[results.Cause]*Charge{}}
		for cause := range account.Budget.Causes {
			charges.ByCause[cause] = &Charge{}
		}
		a.charges[account] = charges
	}
	return charges
}
