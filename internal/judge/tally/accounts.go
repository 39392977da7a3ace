package tally

import (
	"cmp"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// Account is the part of a stream that one budget covers.
// Each hop has its own, and so do each skew, the soak and the control.
type Account struct {
	results.Ledger
	Stalls int64
	Name   string
	Hop    int
	Part   Part
	Budget results.Budget
	// FailedDuring spans the times at which its requests failed.
	FailedDuring timeline.Span
}

// Part tells apart the accounts of one hop.
type Part int

// The parts of a hop.
const (
	Move Part = iota
	Skew
	Soak
	Control
)

func partOf(phase *results.Phase) Part {
	switch {
	case phase.Skew != nil:
		return Skew
	case phase.Name == results.PhaseSoak:
		return Soak
	case phase.Name == results.PhaseControl:
		return Control
	}
	return Move
}

// AccountAt returns the account of a request that was due at a time after the baseline, or nil if none was recorded.
func (t *Stream) AccountAt(due time.Duration) *Account {
	return t.Phases[t.timeline.PhaseAt(due)].account
}

// openAccount is AccountAt for a request that is being counted.
func (t *Stream) openAccount(due time.Duration) *Account {
	index := t.timeline.PhaseAt(due)
	if t.Phases[index].account == nil {
		phase := &results.Phase{}
		if index < len(t.timeline.Phases) {
			phase = t.timeline.Phases[index].Phase
		}
		t.Phases[index].account = t.accountFor(phase)
	}
	return t.Phases[index].account
}

func (t *Stream) accountFor(phase *results.Phase) *Account {
	// A request of the baseline that outlasts it is on the first hop's account.
	hop, part := max(phase.Hop, 1), partOf(phase)
	for _, a := range t.Accounts {
		if a.Hop == hop && a.Part == part {
			return a
		}
	}
	a := &Account{
		Name: fmt.Sprintf("hop %d (%s)", hop, phase.Name), Hop: hop, Part: part,
		Budget: *cmp.Or(phase.Budget, &t.Budget), FailedDuring: timeline.Empty(),
	}
	if part == Soak {
		a.Name = "the soak"
	}
	// New work is slow by nature, so a hop's limit on stalls does not apply to a probe.
	if t.Probe != "" {
		a.Budget.Stalls, a.Budget.StallOver = t.Budget.Stalls, t.Budget.StallOver
	}
	t.Accounts = append(t.Accounts, a)
	return a
}

// IsMove reports whether the account is that of one roll itself, and not of what follows it.
func (a *Account) IsMove(roll timeline.RollSpan) bool { return a.Hop == roll.Release && a.Part == Move }

func (a *Account) count(s *results.Sample) {
	a.Add(s.Class, 1)
	if s.Failed() {
		a.FailedDuring.Include(s.Done())
	}
}

// mayHaveGoneWell reports whether a request is unsent for a reason that has nothing to do with the target.
// Such a request still counts in the total that a budget's ratio is taken of.
func mayHaveGoneWell(s *results.Sample) bool {
	kind := s.Failure.Kind
	return kind == results.AgentLost || kind == results.AgentCutOff || kind == results.TooLate || kind == results.Frozen
}
