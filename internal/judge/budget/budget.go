// Package budget compares what streams and faults lost with what they were allowed to.
package budget

import (
	"cmp"
	"fmt"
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
	// InconclusiveReasons describes each budget that could not be judged.
	InconclusiveReasons []string
}

// Checker has all that budgets are judged from.
type Checker struct {
	Rules       results.Rules
	Timeline    *timeline.Timeline
	Counts      *tally.Run
	Attribution *cause.Attribution
}

// Stream checks each of a stream's accounts, leaving out what the plan's faults caused.
func (c Checker) Stream(stream *tally.Stream) Outcome {
	out := Outcome{Breaches: []string{}}
	// An agent's own trouble can break a limit on time, and then nothing is known of the chart.
	addTimed := func(breach string, limit time.Duration) {
		if trouble, found := c.Counts.AgentTrouble(limit); found {
			reason := fmt.Sprintf("%s: %s, but %s", stream.Name, breach, trouble)
			out.InconclusiveReasons = append(out.InconclusiveReasons, reason)
		} else {
			out.Breaches = append(out.Breaches, breach)
		}
	}
	byName := func(a, b *tally.Account) int { return cmp.Compare(a.Name, b.Name) }
	for _, account := range slices.SortedFunc(slices.Values(stream.Accounts), byName) {
		budget := account.Budget
		for _, limit := range []classLimit{
			{results.Transport, budget.Transport},
			{results.Platform, budget.Platform},
			{results.Unattributed, budget.Unattributed},
		} {
			if breach, broken := c.checkFailures(stream, account, limit); broken {
				out.Breaches = append(out.Breaches, breach)
			}
		}
		if breach, broken := c.checkStalls(stream, account); broken {
			addTimed(breach, budget.StallOver)
		}
	}
	if gap := stream.LongestGap(); stream.MaxGap > 0 && gap > stream.MaxGap {
		addTimed(fmt.Sprintf("no new work came to serve for %s, over the limit of %s",
			units.Duration(gap), units.Duration(stream.MaxGap)), stream.MaxGap)
	}
	return out
}

// classLimit is the part of a budget that covers one class of failure.
type classLimit struct {
	class   results.Class
	allowed results.Allowance
}

func (l classLimit) describe(failures int64) string {
	return units.Count(failures, string(l.class)+" failure")
}

func (c Checker) checkFailures(stream *tally.Stream, account *tally.Account, limit classLimit) (string, bool) {
	if account.IsSoak && limit.allowed.Ratio != 0 {
		return c.checkSoakRatio(stream, account, limit)
	}
	failures := c.ownFailures(account, limit.class)
	if limit.allowed.Permits(failures, account.Scheduled) {
		return "", false
	}
	return describeBreach(limit.describe(failures), stream, account, limit.allowed), true
}

// ownFailures counts an account's failures of one class that no fault caused.
func (c Checker) ownFailures(account *tally.Account, class results.Class) int64 {
	return account.Of(class) - c.Attribution.Injected(account).Of(class)
}

func (c Checker) checkStalls(stream *tally.Stream, account *tally.Account) (string, bool) {
	stalls, total := account.Stalls-c.Attribution.Injected(account).Stalls, account.Scheduled
	// The ratio is of the whole planned soak, so that one which has only begun is not lost to a single stall.
	if account.IsSoak {
		total = max(total, int64(stream.Rate*c.Rules.Soak.Seconds()))
	}
	allowed := account.Budget.Stalls
	if allowed == nil || allowed.Permits(stalls, total) {
		return "", false
	}
	return describeBreach(units.Count(stalls, "stall"), stream, account, *allowed), true
}

func describeBreach(lost string, stream *tally.Stream, account *tally.Account, allowed results.Allowance) string {
	breach := fmt.Sprintf("%s in %d requests, over the budget of %s", lost, account.Sent(), allowed)
	if len(stream.Accounts) > 1 {
		breach += ", in " + account.Name
	}
	return breach
}
