package results

import (
	"encoding/json"
	"fmt"
	"time"
)

// FormatVersion is the version of the run directory, and of result.json, that this release writes.
const FormatVersion = 1

// Run is the plan: what was known before the first request. With the samples and events it is all that a verdict needs.
type Run struct {
	FormatVersion int       `json:"formatVersion"`
	ID            string    `json:"id"`
	Scenario      string    `json:"scenario"`
	Leg           string    `json:"leg,omitempty"`
	Started       time.Time `json:"started,omitzero"` // the wall clock at offset 0
	// LoadOnly marks a run with no cluster, and so with no baseline.
	LoadOnly bool `json:"loadOnly,omitempty"`
	// Measured marks a leg whose verdict is reported but does not gate.
	Measured bool `json:"measured,omitempty"`
	// Releases are the stops of the leg, in order. The first is the one installed.
	Releases []Release `json:"releases"`
	Images   []Image   `json:"images"`
	// Steps are the titles of the plan's steps, in order.
	Steps   []string       `json:"steps"`
	Streams []Stream       `json:"streams"`
	Faults  []PlannedFault `json:"faults,omitempty"`
	Rules   Rules          `json:"rules"`
	// Agents is how many pods sent the load, if it came from inside the cluster. Request n of a stream is agent n % Agents's.
	Agents int `json:"agents,omitempty"`
	// Alterations names what the scenario changed on the old release, beyond its values.
	Alterations []string `json:"alterations,omitempty"`
	// Inputs are digests of the manifests and bodies that were read from files, so that a replay can tell a change.
	Inputs map[string]string `json:"inputs,omitempty"`
}

// Release is one chart, resolved exactly.
type Release struct {
	Ref        string `json:"ref"`    // as the user wrote it
	Source     string `json:"source"` // where it was found
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion,omitempty"`
	// Digest covers the chart's files, so a folder and its archive have the same one.
	Digest string `json:"digest"`
	// Values are the overrides, with a mask in place of all but switches, versions and small numbers.
	Values json.RawMessage `json:"values,omitempty"`
	// ValuesDigest covers the overrides, so that a replay can tell a change under a mask.
	ValuesDigest string `json:"valuesDigest,omitempty"`
}

// Image is one that was loaded into the cluster.
type Image struct {
	Ref string `json:"ref"`
	ID  string `json:"id"`
}

// Stream describes one flow of requests. It holds no header value and no body.
type Stream struct {
	Name   string  `json:"name"`
	Method string  `json:"method"`
	Target string  `json:"target"`
	Rate   float64 `json:"rate"`
	// Connections is how many are kept alive; 0 means a fresh one for each request.
	Connections int           `json:"connections"`
	Timeout     time.Duration `json:"timeoutNs"`
	Protocol    string        `json:"protocol,omitempty"`
	Hold        time.Duration `json:"holdNs,omitempty"`
	// Service is the namespace/name of the Service under load. It is empty with no cluster.
	Service string `json:"service,omitempty"`
	Budget  Budget `json:"budget"`
	// Probe is its kind, if it is one.
	Probe string `json:"probe,omitempty"`
	// MaxGap bounds the time in which none of its requests ends well.
	MaxGap time.Duration `json:"maxGapNs,omitempty"`
}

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
