// Package budget compares what streams and faults lost with what they were allowed to.
package budget

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// Outcome is what came of checking the budgets of one stream or fault.
type Outcome struct {
	// Breaches describes each budget that was broken.
	Breaches []string
	// SlowBreaches are the budgets that were broken only by what a slow machine could explain.
	SlowBreaches []SlowBreach
	// InconclusiveReasons describes each budget that could not be judged.
	InconclusiveReasons []string
}

// SlowBreach is a broken budget, with the time in which it was broken.
type SlowBreach struct {
	Text   string
	During timeline.Span
}

// Checker has all that budgets are judged from.
type Checker struct {
	Rules       results.Rules
	Timeline    *timeline.Timeline
	Counts      *tally.Run
	Attribution *cause.Attribution
}

// Stream checks the accounts given, which are some or all of a stream's.
func (c Checker) Stream(stream *tally.Stream, accounts []*tally.Account) Outcome {
	out := Outcome{Breaches: []string{}}
	byName := func(a, b *tally.Account) int { return cmp.Compare(a.Name, b.Name) }
	for _, account := range slices.SortedFunc(slices.Values(accounts), byName) {
		for _, line := range c.failureLines(account) {
			out.check(line.charge, func(lost cause.Count) (string, bool) {
				return c.checkFailures(stream, account, line, lost)
			})
		}
		c.checkStalls(stream, account, &out)
	}
	if gap := stream.LongestGap(); stream.MaxGap > 0 && gap > stream.MaxGap {
		breach := fmt.Sprintf("no new work came to serve for %s, over the limit of %s",
			units.Duration(gap), units.Duration(stream.MaxGap))
		if !c.laidToAgent(stream, breach, stream.MaxGap, &out) {
			out.Breaches = append(out.Breaches, breach)
		}
	}
	return out
}

// check notes the breach of one line, and whether it would stand without what a slow machine could explain.
func (o *Outcome) check(charge cause.Charge, breachBy func(cause.Count) (breach string, broken bool)) {
	breach, broken := breachBy(charge.All)
	if !broken {
		return
	}
	if _, stands := breachBy(charge.Firm); stands {
		o.Breaches = append(o.Breaches, breach)
	} else {
		o.SlowBreaches = append(o.SlowBreaches, SlowBreach{breach, charge.During})
	}
}

// laidToAgent notes that an agent's own trouble may have broken a limit on time, so that nothing is known of the chart.
func (c Checker) laidToAgent(stream *tally.Stream, breach string, limit time.Duration, out *Outcome) bool {
	trouble, found := c.Counts.AgentTrouble(limit)
	if found {
		reason := fmt.Sprintf("%s: %s, but %s", stream.Name, breach, trouble)
		out.InconclusiveReasons = append(out.InconclusiveReasons, reason)
	}
	return found
}

// line is the part of a budget that covers one class or cause of failure.
type line struct {
	name    string
	allowed results.Allowance
	charge  cause.Charge
}

func (l line) describe(failures int64) string { return units.Count(failures, l.name+" failure") }

func (c Checker) failureLines(account *tally.Account) []line {
	budget, charges := account.Budget, c.Attribution.ChargesTo(account)
	lines := []line{
		{string(results.Transport), budget.Transport, charges.Transport},
		{string(results.Platform), budget.Platform, charges.Platform},
		{string(results.Unattributed), budget.Unattributed, charges.Unattributed},
	}
	for _, name := range slices.Sorted(maps.Keys(charges.ByCause)) {
		lines = append(lines, line{string(name), budget.Causes[name], *charges.ByCause[name]})
	}
	return lines
}

func (c Checker) checkFailures(stream *tally.Stream, account *tally.Account, l line, lost cause.Count) (string, bool) {
	if account.Part == tally.Soak && l.allowed.Ratio != 0 {
		return c.checkSoakRatio(stream, l, lost)
	}
	breach := describeBreach(l.describe(lost.Total), stream, account, l.allowed)
	return breach, !l.allowed.Permits(lost.Total, account.Scheduled)
}

func (c Checker) checkStalls(stream *tally.Stream, account *tally.Account, out *Outcome) {
	allowed, stalls := account.Budget.Stalls, c.Attribution.ChargesTo(account).Stalls
	if allowed == nil {
		return
	}
	breachBy := func(stalls cause.Count) (string, bool) {
		breach := describeBreach(units.Count(stalls.Total, "stall"), stream, account, *allowed)
		return breach, !allowed.Permits(stalls.Total, c.planned(stream, account))
	}
	if breach, broken := breachBy(stalls.All); broken && !c.laidToAgent(stream, breach, account.Budget.StallOver, out) {
		out.check(stalls, breachBy)
	}
}

// planned counts the whole of a soak, so that one which has only begun is not lost to a single request.
func (c Checker) planned(stream *tally.Stream, account *tally.Account) int64 {
	if account.Part == tally.Soak {
		soak, _ := c.Timeline.Soak()
		return max(account.Scheduled, int64(stream.Planned(soak.From, c.Rules.Soak)))
	}
	return account.Scheduled
}

func describeBreach(lost string, stream *tally.Stream, account *tally.Account, allowed results.Allowance) string {
	breach := fmt.Sprintf("%s in %d requests, over the budget of %s", lost, account.Sent(), allowed)
	if len(stream.Accounts) > 1 {
		breach += ", in " + account.Name
	}
	return breach
}
