package scenarios

import (
	"cmp"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// Budget is what a stream may lose after the baseline.
type Budget struct {
	Transport    Allowance `yaml:"transport"`
	Platform     Allowance `yaml:"platform"`
	Unattributed Allowance `yaml:"unattributed"`
	// Stalls are reported, and gate only if this is set.
	Stalls    *Allowance    `yaml:"stalls"`
	StallOver time.Duration `yaml:"stallOver"`
}

func (c *checker) budgets() {
	c.oneOf("checks.gate", cmp.Or(c.leg.Checks.Gate, string(results.GateAll)), string(results.GateAll), string(results.GateCandidate))
}
