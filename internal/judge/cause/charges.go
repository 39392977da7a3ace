package cause

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// Charges is what counts against each line of one account's budget.
// It leaves out what a fault caused, and what the run's gate lets through.
type Charges struct {
	Transport, Platform, Unattributed, Stalls Charge
	// ByCause has the causes that the budget names. Their failures are not in their class's charge.
	ByCause map[results.Cause]*Charge
}

// Charge is the requests that count against one line of a budget.
type Charge struct {
	// Firm leaves out of All those that a slow machine could explain.
	All, Firm Count
	// During spans the lives of all of them.
	During timeline.Span
}

// Count is a number of requests.
type Count struct {
	Total int64
	// BySecond counts them by the second in which they were due. It is kept only for the soak.
	BySecond map[int64]int64
}

func (c *Charges) line(class results.Class, cause results.Cause) *Charge {
	if charge := c.ByCause[cause]; charge != nil {
		return charge
	}
	switch class {
	case results.Transport:
		return &c.Transport
	case results.Platform:
		return &c.Platform
	default:
		return &c.Unattributed
	}
}

func (c *Charge) add(s *results.Sample, account *tally.Account, bySlowness bool) {
	if c.All.Total == 0 {
		c.During = timeline.Empty()
	}
	c.During.Include(s.Sent())
	c.During.Include(s.Done())
	c.All.add(s, account)
	if !bySlowness {
		c.Firm.add(s, account)
	}
}

func (c *Count) add(s *results.Sample, account *tally.Account) {
	c.Total++
	if account.Part != tally.Soak {
		return
	}
	if c.BySecond == nil {
		c.BySecond = map[int64]int64{}
	}
	c.BySecond[int64(s.Due/time.Second)]++
}
