package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// Budget is what a stream may lose after the baseline.
type Budget struct {
	Transport    Allowance `yaml:"transport"`
	Platform     Allowance `yaml:"platform"`
	Unattributed Allowance `yaml:"unattributed"`
	// Causes gives a cause an allowance of its own, in place of its class's.
	Causes map[string]Allowance `yaml:"causes"`
	// Stalls is how many requests may stall. Without it, only a lasting slowdown fails.
	Stalls    *Allowance    `yaml:"stalls"`
	StallOver time.Duration `yaml:"stallOver"`
}

func (c *checker) budgets() {
	l, all, candidate := c.leg, string(results.GateAll), string(results.GateCandidate)
	c.oneOf("checks.gate", cmp.Or(l.Checks.Gate, all), all, candidate)
	c.causes("budget", &l.Budget)
	for i, stream := range l.Streams {
		c.causes(fmt.Sprintf("streams[%d].budget", i), stream.Budget)
	}
	for i, probe := range l.Probes {
		c.causes(fmt.Sprintf("probes[%d].budget", i), probe.Budget)
	}
	for i, hop := range l.Path {
		c.causes(fmt.Sprintf("path[%d].budget", i), hop.Budget)
		if hop.Hold != nil {
			c.causes(fmt.Sprintf("path[%d].hold.budget", i), hop.Hold.Budget)
		}
	}
}

func (c *checker) causes(path string, budget *Budget) {
	if budget == nil {
		return
	}
	var known []string
	for _, cause := range results.ChartCauses {
		known = append(known, string(cause))
	}
	for _, name := range slices.Sorted(maps.Keys(budget.Causes)) {
		c.oneOfAt(path+".causes."+name, "a cause in "+path+".causes", name, known...)
	}
}
