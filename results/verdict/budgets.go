package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/midflight-dev/midflight/results"
)

// Each hop is held to the budget by itself, and so is each held skew.
type accountKey struct {
	hop  int
	skew bool
}

type account struct {
	results.Ledger
	name   string
	budget results.Budget
	// injected is the part of the ledger that is on the faults' own budgets.
	injected results.Ledger
	stalls   int64
}

func (j *judge) accountOf(t *tally, s *results.Sample) *account {
	phase := &results.Phase{}
	if phases := j.Timeline.Phases; len(phases) > 0 {
		phase = phases[j.Timeline.phaseAt(s.Due)].Phase
	}
	// A request of the baseline that outlasts it is on the first hop's account.
	key := accountKey{max(phase.Hop, 1), phase.Skew != nil}
	if t.accounts[key] == nil {
		t.accounts[key] = &account{name: fmt.Sprintf("hop %d (%s)", key.hop, phase.Name), budget: *cmp.Or(phase.Budget, &t.Budget)}
	}
	return t.accounts[key]
}

func (t *tally) breaches() []string {
	breaches := []string{}
	for _, a := range slices.SortedFunc(maps.Values(t.accounts), func(a, b *account) int { return cmp.Compare(a.name, b.name) }) {
		note := func(what string, count int64, allowed results.Allowance) {
			if allowed.Permits(count, a.Sent()) {
				return
			}
			breach := fmt.Sprintf("%s in %d requests, over the budget of %s", plural(count, what), a.Sent(), allowed)
			if len(t.accounts) > 1 {
				breach += ", in " + a.name
			}
			breaches = append(breaches, breach)
		}
		note("transport failure", a.Transport-a.injected.Transport, a.budget.Transport)
		note("platform failure", a.Platform-a.injected.Platform, a.budget.Platform)
		note("unattributed failure", a.Unattributed-a.injected.Unattributed, a.budget.Unattributed)
		if a.budget.Stalls != nil {
			note("stall", a.stalls, *a.budget.Stalls)
		}
	}
	return breaches
}
