package results

import (
	"fmt"
	"time"
)

// Budget is what one stream may lose. The zero value allows no failure and does not gate on stalls.
type Budget struct {
	Transport    Allowance `json:"transport"`
	Platform     Allowance `json:"platform"`
	Unattributed Allowance `json:"unattributed"`
	// StallOver is the latency beyond which a request counts as a stall.
	StallOver time.Duration `json:"stallOverNs"`
	Stalls    *Allowance    `json:"stalls,omitempty"`
	// Causes gives a cause an allowance of its own, which then takes the place of its class's.
	Causes map[Cause]Allowance `json:"causes,omitempty"`
}

// For returns the allowance that covers a failure.
func (b Budget) For(class Class, cause Cause) Allowance {
	if allowed, named := b.Causes[cause]; named {
		return allowed
	}
	switch class {
	case Transport:
		return b.Transport
	case Platform:
		return b.Platform
	default:
		return b.Unattributed
	}
}

// Allowance is a count, or a ratio of the requests sent after the baseline.
type Allowance struct {
	Count int64   `json:"count,omitempty"`
	Ratio float64 `json:"ratio,omitempty"`
}

// Permits reports whether failed requests out of total are within the allowance.
func (a Allowance) Permits(failed, total int64) bool {
	return failed <= a.Count || (total > 0 && float64(failed)/float64(total) <= a.Ratio)
}

func (a Allowance) String() string {
	if a.Ratio > 0 {
		return fmt.Sprintf("%.6g%%", a.Ratio*100)
	}
	return fmt.Sprint(a.Count)
}

// Edition numbers the sets of checks. A run is judged by those that it was made under, and so keeps its verdict.
type Edition int

// The editions. Each has the checks of those before it.
const (
	// OutagesEdition fails an outage and a lasting slowdown. It makes a run inconclusive if a target was not rolled, or
	// if a starved machine explains its failures.
	OutagesEdition Edition = iota + 1

	CurrentEdition = OutagesEdition
)

// Rules are the checks of a run, other than the streams' budgets.
type Rules struct {
	Edition Edition `json:"edition,omitempty"`
	Gate    Gate    `json:"gate,omitempty"`
	// OldReleases indexes the releases after the first that are not the candidate, such as a rollback's.
	OldReleases []int `json:"oldReleases,omitempty"`
	// AllowNoOp lets the restart be the test if the upgrade replaces no pod.
	AllowNoOp bool `json:"allowNoOp,omitempty"`
	// MinExposed is how many requests of each stream must overlap a roll for a pass to mean anything.
	MinExposed int64      `json:"minExposed"`
	Restarts   int        `json:"restarts"`
	Survivors  []Survivor `json:"survivors,omitempty"`
	Metrics    []Metric   `json:"metrics,omitempty"`
	// Soak is how long the soak is to last, and Window the stretch of it that a ratio is held to.
	Soak   time.Duration `json:"soakNs,omitempty"`
	Window time.Duration `json:"windowNs,omitempty"`
	// Flaps is how often pods may stop being Ready in the soak.
	Flaps       int     `json:"flaps,omitempty"`
	MaxSlowdown float64 `json:"maxSlowdown,omitempty"`
}

// Survivor chooses pods that must come through the upgrade in place.
type Survivor struct {
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels"`
}

// Metric reports a figure under a project's own name: the failures of one class over some streams,
// or the share of a Survivor's pods that survived.
type Metric struct {
	Name     string   `json:"name"`
	Streams  []string `json:"streams,omitempty"`
	Class    Class    `json:"class,omitempty"`
	Survivor string   `json:"survivor,omitempty"`
}

// Gate says whose failures fail a run.
type Gate string

// The gates. The zero value is GateAll.
const (
	GateAll       Gate = "all"
	GateCandidate Gate = "candidate"
)
