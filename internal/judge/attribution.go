package judge

import (
	"slices"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// attribution says whose each failure and stall is. Budgets cannot be judged without it.
type attribution struct {
	incidents []*incident
	// injected holds the part of each account that the faults caused.
	injected map[*account]*injectedShare
	costs    map[*FaultLife]faultCost
}

// injectedShare is what faults did to one account. It does not count against the stream's budget.
type injectedShare struct {
	results.Ledger
	windows windows
	stalls  int64
}

// faultCost is what one fault did to all streams.
type faultCost struct {
	failures int64
	// lastFailure is when the last of them went out.
	lastFailure time.Duration
	// lasting is true if they were still coming when the load ended.
	lasting bool
}

// attribute makes a second pass over the samples, since a cause rests on the tallies of the whole run.
func (j *judge) attribute() *attribution {
	found := &attribution{injected: map[*account]*injectedShare{}, costs: map[*FaultLife]faultCost{}}
	troubled := func(t *tally) bool { return t.total.Failed() > 0 || (t.stalls > 0 && len(j.Timeline.Faults) > 0) }
	if !slices.ContainsFunc(j.tallies, troubled) {
		return found
	}
	incidents := j.newGrouper()
	// The first pass has reported any damage.
	_ = j.Dir.Samples(func(s *results.Sample) {
		t := j.tallies[s.Stream]
		if j.faultStalled(t, s) {
			found.shareOf(j.accountOf(t, s)).stalls++
		}
		if !s.Failed() {
			return
		}
		diagnosis := j.diagnose(s)
		incidents.add(s, diagnosis)
		if diagnosis.fault != nil {
			found.charge(diagnosis.fault, t, j.accountOf(t, s), s)
		}
	})
	found.incidents = incidents.all
	return found
}

// faultStalled reports whether a request was slow while a fault was in force on its stream's path.
func (j *judge) faultStalled(t *tally, s *results.Sample) bool {
	if len(j.Timeline.Faults) == 0 || s.Class == results.Unsent || j.beforeUpgrade(s) {
		return false
	}
	return t.stalled(s, j.accountOf(t, s).budget) && t.underFault(Span{s.Sent(), s.Done()})
}

func (a *attribution) shareOf(account *account) *injectedShare {
	if a.injected[account] == nil {
		a.injected[account] = &injectedShare{windows: windows{}}
	}
	return a.injected[account]
}

// charge moves one failure from its stream's account to a fault's.
func (a *attribution) charge(fault *FaultLife, t *tally, from *account, s *results.Sample) {
	share := a.shareOf(from)
	share.Add(s.Class, 1)
	if from.windows != nil {
		share.windows.add(s)
	}
	cost := a.costs[fault]
	cost.failures++
	cost.lastFailure = max(cost.lastFailure, s.Sent())
	cost.lasting = cost.lasting || s.Due+t.burstGap()/2 >= t.loadEnd
	a.costs[fault] = cost
}

// debt is what counts against an account's budget for one class of failure.
type debt struct {
	class    results.Class
	failures int64
	// bySecond is empty outside the soak.
	bySecond perSecond
}

func (a *attribution) debtOf(account *account, class results.Class) debt {
	share := a.shareOf(account)
	return debt{class, account.Of(class) - share.Of(class), account.windows[class].less(share.windows[class])}
}
