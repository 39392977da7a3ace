package tally

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// Account is the part of a stream that one budget covers. Each hop has its own, and so do each skew and the soak.
type Account struct {
	Counts
	Name   string
	Hop    int
	Budget results.Budget
	// FailedDuring spans the times at which its requests failed.
	FailedDuring timeline.Span
	IsSoak       bool

	isSkew bool
}

// Counts is what became of some requests.
type Counts struct {
	results.Ledger
	Stalls int64
	// BySecond counts each class of failure by the second in which it was due. It is kept only for the soak.
	BySecond map[results.Class]map[int64]int64
}

// AddBySecond counts a failure in BySecond.
func (c *Counts) AddBySecond(s *results.Sample) {
	if c.BySecond == nil {
		c.BySecond = map[results.Class]map[int64]int64{}
	}
	if c.BySecond[s.Class] == nil {
		c.BySecond[s.Class] = map[int64]int64{}
	}
	c.BySecond[s.Class][int64(s.Due/time.Second)]++
}

// AccountOf returns the account that a request after the baseline belongs to.
func (t *Stream) AccountOf(s *results.Sample) *Account {
	phase := &results.Phase{}
	if phases := t.timeline.Phases; len(phases) > 0 {
		phase = phases[t.timeline.PhaseAt(s.Due)].Phase
	}
	// A request of the baseline that outlasts it is on the first hop's account.
	hop, isSkew, isSoak := max(phase.Hop, 1), phase.Skew != nil, phase.Name == results.PhaseSoak
	for _, a := range slices.Backward(t.Accounts) {
		if a.Hop == hop && a.isSkew == isSkew && a.IsSoak == isSoak {
			return a
		}
	}
	a := &Account{
		Name: fmt.Sprintf("hop %d (%s)", hop, phase.Name), Hop: hop, Budget: *cmp.Or(phase.Budget, &t.Budget),
		FailedDuring: timeline.Empty(), isSkew: isSkew, IsSoak: isSoak,
	}
	if isSoak {
		a.Name = "the soak"
	}
	// New work is slow by nature, so a hop's limit on stalls does not apply to a probe.
	if t.Probe != "" {
		a.Budget.Stalls, a.Budget.StallOver = t.Budget.Stalls, t.Budget.StallOver
	}
	t.Accounts = append(t.Accounts, a)
	return a
}

func (a *Account) count(s *results.Sample) {
	a.Add(s.Class, 1)
	if !s.Failed() {
		return
	}
	a.FailedDuring.Include(s.Done())
	if a.IsSoak {
		a.AddBySecond(s)
	}
}

// mayHaveGoneWell reports whether a request is unsent for a reason that has nothing to do with the target.
// Such a request still counts in the total that a budget's ratio is taken of.
func mayHaveGoneWell(s *results.Sample) bool {
	kind := s.Failure.Kind
	return kind == results.AgentLost || kind == results.AgentCutOff || kind == results.TooLate || kind == results.Frozen
}
