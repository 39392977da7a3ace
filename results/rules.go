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

// Rules are the checks of a run, other than the streams' budgets.
type Rules struct {
	Gate Gate `json:"gate,omitempty"`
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
