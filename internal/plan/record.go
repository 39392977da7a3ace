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
		Measured: !b.Leg.Gate, Agents: b.Leg.Agents.Count, Images: []results.Image{},
		Rules: b.describeRules(), Faults: b.describeFaults(), Streams: b.describeStreams(),
	}
	run.Steps, run.Alterations = b.describeSteps()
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

func (b *builder) describeRules() results.Rules {
	checks := b.Leg.Checks
	rules := results.Rules{MinExposed: int64(checks.MinExposed), Restarts: checks.Restarts}
	if b.Leg.Timing.Soak > 0 {
		rules.Soak, rules.Window = b.Leg.Timing.Soak, checks.Window
		rules.Flaps, rules.MaxSlowdown = checks.Flaps, checks.MaxSlowdown
	}
	for _, survivor := range checks.Survivors {
		survivor.Namespace = b.NamespaceOr(survivor.Namespace)
		rules.Survivors = append(rules.Survivors, results.Survivor(survivor))
	}
	for _, metric := range b.Leg.Metrics {
		rules.Metrics = append(rules.Metrics, results.Metric{
			Name: metric.Name, Streams: metric.Streams, Class: results.Class(metric.Class), Survivor: metric.Survivor,
		})
	}
	return rules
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
		isOldRelease = step.Kind == scenarios.Install || (isOldRelease && step.Kind != scenarios.Upgrade)
	}
	return titles, alterations
}

// describeStreams lists the probes after the streams, which is how samples are numbered.
func (b *builder) describeStreams() (all []results.Stream) {
	for _, stream := range b.Streams {
		described := DescribeStream(stream.Stream)
		described.Service = b.ServiceOf(stream.Target)
		all = append(all, described)
	}
	for _, probe := range b.Probes {
		described := DescribeStream(probe.Stream)
		described.Service, described.Probe, described.MaxGap = b.ServiceOf(probe.Target), probe.Kind, probe.MaxGap
		if probe.Kind == results.APIWrite {
			var kinds []string
			for _, object := range probe.Manifests {
				kinds = append(kinds, object.GetKind())
			}
			described.Method, described.Target, described.Service = "WRITE", strings.Join(kinds, ", "), ""
		}
		all = append(all, described)
	}
	return all
}

// DescribeStream gives a stream as the run directory holds it.
func DescribeStream(stream scenarios.Stream) results.Stream {
	return results.Stream{
		Name: stream.Name, Method: stream.Method, Target: stream.Target.String(), Protocol: stream.Protocol,
		Rate: stream.Rate, Connections: stream.Connections, Timeout: stream.Timeout, Hold: stream.Hold,
		Budget: *DescribeBudget(stream.Budget),
	}
}

// DescribeBudget gives a budget as the run directory holds it, or nil for none.
func DescribeBudget(budget *scenarios.Budget) *results.Budget {
	if budget == nil {
		return nil
	}
	return &results.Budget{
		Transport: results.Allowance(budget.Transport), Platform: results.Allowance(budget.Platform),
		Unattributed: results.Allowance(budget.Unattributed), Stalls: (*results.Allowance)(budget.Stalls),
		StallOver: cmp.Or(budget.StallOver, scenarios.DefaultStallOver),
	}
}
