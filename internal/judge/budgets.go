package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/midflight-dev/midflight/results"
)

// Each hop is held to the budget by itself, and so are each held skew and the soak.
type accountKey struct {
	hop        int
	skew, soak bool
}

type account struct {
	results.Ledger
	name   string
	budget results.Budget
	stalls int64
	// failed spans the times at which requests did.
	failed  Span
	windows windows // nil outside the soak
}

func (j *judge) accountOf(t *tally, s *results.Sample) *account {
	phase := &results.Phase{}
	if phases := j.Timeline.Phases; len(phases) > 0 {
		phase = phases[j.Timeline.phaseAt(s.Due)].Phase
	}
	// A request of the baseline that outlasts it is on the first hop's account.
	key := accountKey{max(phase.Hop, 1), phase.Skew != nil, phase.Name == results.PhaseSoak}
	if t.accounts[key] == nil {
		a := &account{name: fmt.Sprintf("hop %d (%s)", key.hop, phase.Name), budget: *cmp.Or(phase.Budget, &t.Budget), failed: noSpan}
		// New work is slow by nature, so a hop's limit on stalls is not for it.
		if t.Probe != "" {
			a.budget.Stalls, a.budget.StallOver = t.Budget.Stalls, t.Budget.StallOver
		}
		if t.accounts[key] = a; key.soak {
			a.name, a.windows = "the soak", windows{}
		}
	}
	return t.accounts[key]
}

func (a *account) count(s *results.Sample) {
	if a.Add(s.Class, 1); !s.Failed() {
		return
	}
	if a.failed.include(s.Done()); a.windows != nil {
		a.windows.add(s)
	}
}

func (j *judge) breaches(t *tally, attributed *attribution) []string {
	breaches := []string{}
	for _, a := range slices.SortedFunc(maps.Values(t.accounts), func(a, b *account) int { return cmp.Compare(a.name, b.name) }) {
		over := func(what string, count, total int64, allowed results.Allowance) string {
			if allowed.Permits(count, total) {
				return ""
			}
			breach := fmt.Sprintf("%s in %d requests, over the budget of %s", plural(count, what), a.Sent(), allowed)
			if len(t.accounts) > 1 {
				breach += ", in " + a.name
			}
			return breach
		}
		allowances := []results.Allowance{a.budget.Transport, a.budget.Platform, a.budget.Unattributed}
		for i, class := range []results.Class{results.Transport, results.Platform, results.Unattributed} {
			owed := attributed.debtOf(a, class)
			var breach string
			if a.windows == nil || allowances[i].Ratio == 0 {
				breach = over(string(class)+" failure", owed.failures, a.Scheduled, allowances[i])
			} else {
				breach = j.windowBreach(t, owed, allowances[i])
			}
			if breach != "" {
				breaches = append(breaches, breach)
			}
		}
		if total := a.Scheduled; a.budget.Stalls != nil {
			// Against the whole of a soak, so that one which has only begun is not lost to a single stall.
			if a.windows != nil {
				total = max(total, int64(t.Rate*j.Dir.Run.Rules.Soak.Seconds()))
			}
			stalls := a.stalls - attributed.shareOf(a).stalls
			breach := over("stall", stalls, total, *a.budget.Stalls)
			breaches = append(breaches, j.timed(t, a.budget.StallOver, breach)...)
		}
	}
	if gap := t.longestGap(); t.MaxGap > 0 && gap > t.MaxGap {
		breaches = append(breaches, j.timed(t, t.MaxGap, fmt.Sprintf("no new work came to serve for %s, over the limit of %s", brief(gap), brief(t.MaxGap)))...)
	}
	return breaches
}
