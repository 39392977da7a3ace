package results

import (
	"encoding/json"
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
	// Deployers has one entry for each component. A run that has none was made by Helm 3.
	Deployers []Deployer `json:"deployers,omitempty"`
	// Differences are those between the workloads and Services of the old release and of the candidate.
	Differences []Difference `json:"differences,omitempty"`
	// Steps are the titles of the plan's steps, in order.
	Steps   []string       `json:"steps"`
	Streams []Stream       `json:"streams"`
	Faults  []PlannedFault `json:"faults,omitempty"`
	Rules   Rules          `json:"rules"`
	// Agents is how many pods sent the load, if it came from inside the cluster.
	// Request n of a stream is agent n % Agents's.
	Agents int `json:"agents,omitempty"`
	// Alterations names what the scenario changed on the old release, beyond its values.
	Alterations []string `json:"alterations,omitempty"`
	// Patches say what midflight fix changed in the releases, if this is one of its runs.
	Patches []string `json:"patches,omitempty"`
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
