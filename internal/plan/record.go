package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// describe makes the plan's Record.
func (b *builder) describe(id string) error {
	run := results.Run{
		FormatVersion: results.FormatVersion, ID: id, Scenario: cmp.Or(b.Leg.Scenario, b.Release), Leg: b.Leg.Name,
		Measured: !b.Leg.Gate, Agents: max(1, b.Leg.Agents.Count), Images: []results.Image{},
		Rules: b.describeRules(), Faults: b.describeFaults(), Streams: b.describeStreams(),
	}
	run.Steps, run.Alterations = b.describeSteps()
	run.Deployers, run.Differences = b.describeDeployers(), b.describeDifferences()
	for _, stop := range b.Stops {
		run.Releases = append(run.Releases, stop.Chart.Info)
	}
	places := placeholders(run)
	for i, stop := range b.Stops {
		if err := b.describeValues(&run.Releases[i], stop, places); err != nil {
			return fmt.Errorf("recording the values of %s: %w", stop.Chart.Info.Ref, err)
		}
	}
	// An input that holds a secret gets no digest, so the bodies become secret only once they have theirs.
	run.Inputs = b.inputDigests(places)
	b.learnRequests()
	b.Record = run.Masked(b.Secrets)
	return nil
}

// describeValues withholds the values. Their digest leaves out known secrets, which may be new at each replay.
func (b *builder) describeValues(info *results.Release, stop Stop, places *strings.Replacer) (err error) {
	info.Values, err = json.Marshal(b.Secrets.Withhold(stop.Values))
	if err != nil || len(stop.Values) == 0 {
		return err
	}
	text, err := json.Marshal(b.Secrets.Masked(stop.Values))
	info.ValuesDigest = redact.Digest([]byte(places.Replace(string(text))))
	return err
}

func (b *builder) describeFaults() (faults []results.PlannedFault) {
	for i, stop := range b.Stops[1:] {
		for _, fault := range stop.Hop.Faults {
			faults = append(faults, results.PlannedFault{
				Kind: fault.Kind, At: fault.At, Hop: i + 1,
				Failures: results.Allowance(*fault.Budget.Failures), Recovery: fault.Budget.Recovery,
			})
		}
	}
	return faults
}

// describeSteps also returns the steps that alter the old release between its install and its upgrade.
func (b *builder) describeSteps() (titles, alterations []string) {
	isOldRelease := false
	for _, step := range b.Steps {
		titles = append(titles, step.Title)
		// A command on the way to the candidate is taken to be part of the upgrade, and a patch never is.
		alters := step.Kind == scenarios.PatchOne || (step.Kind == scenarios.Command && step.Stop == 0)
		if isOldRelease && alters {
			alterations = append(alterations, step.Title)
		}
		isMain := step.Component == ""
		isOldRelease = (isMain && step.Kind == scenarios.Install) || (isOldRelease && step.Kind != scenarios.Upgrade)
	}
	return titles, alterations
}
