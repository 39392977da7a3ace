// Package judge gives the verdict on a saved run. It is a pure function of the directory, in four stages that each
// take the results of those before: timeline reads the events, tally counts the samples, cause says whose each
// failure is, and budget says whether that is too many. This package adds the checks that need no failed request.
package judge

import (
	"cmp"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/budget"
	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// Never is the time of something that did not happen.
const Never = timeline.Never

// Judgement is a run's result, with what it was drawn from.
type Judgement struct {
	Dir      *results.Dir
	Timeline *timeline.Timeline
	Result   results.Result
	// WantsControl is true if the verdict waits on a control, since the machine may be why the run failed.
	WantsControl bool
}

// record is what is known of a run. Checks read it and never change it, so none depends on another.
type record struct {
	plan        *results.Run
	events      []results.Event
	timeline    *timeline.Timeline
	logs        *timeline.Logs
	counts      *tally.Run
	attribution *cause.Attribution
	budgets     budget.Checker
}

func read(dir *results.Dir) *record {
	t, logs := timeline.New(&dir.Run, dir.Events), timeline.NewLogs(dir)
	counts := tally.Count(dir, t)
	attribution := cause.Attribute(dir, t, counts, logs)
	return &record{
		plan: &dir.Run, events: dir.Events, timeline: t, logs: logs, counts: counts, attribution: attribution,
		budgets: budget.Checker{Rules: dir.Run.Rules, Timeline: t, Counts: counts, Attribution: attribution},
	}
}

// Judge gives the verdict on a run, however it ended.
func Judge(dir *results.Dir) *Judgement {
	r := read(dir)
	result := results.Result{
		FormatVersion: results.FormatVersion, Scenario: r.plan.Scenario, Leg: r.plan.Leg, Gates: !r.plan.Measured,
		Alterations: append([]string{}, r.plan.Alterations...), Images: append([]results.Image{}, r.plan.Images...),
		Releases: r.timeline.Releases, Cluster: r.cluster(), Access: r.timeline.Access,
		UpgradeAt: r.timeline.ClockZero(), DisruptionSeconds: units.Seconds(r.counts.Disruption()),
		Incidents: r.attribution.Incidents, Metrics: r.metrics(), Rollback: r.rollback(),
		Gate: cmp.Or(r.plan.Rules.Gate, results.GateAll), NotTested: r.notTested(), Deployers: r.plan.Deployers,
		Differences: r.plan.Differences,
	}
	// The order of these calls is only the order in which their reasons are listed.
	out := &notes{findings: []results.Finding{}}
	r.checkRecording(dir.Damage, out)
	result.Agents = r.judgeAgents(out)
	result.Streams = r.judgeStreams(out)
	result.Faults = r.judgeFaults(out)
	result.Soak = r.judgeSoak(out)
	for i, stream := range r.counts.Streams {
		result.Streams[i].Slowdowns = r.judgeSlowdown(stream, out)
	}
	r.runChecks(out)

	result.Findings = out.findings
	result.Verdict, result.Reasons = r.decide(out)
	wantsControl := out.wantsControl && result.Verdict == results.Inconclusive && len(out.baselineFailures) == 0
	return &Judgement{Dir: dir, Timeline: r.timeline, Result: result, WantsControl: wantsControl}
}

// follows reports whether the run was made under an edition of the checks, or a later one.
func (r *record) follows(edition results.Edition) bool { return r.plan.Rules.Edition >= edition }

func (r *record) cluster() *results.Cluster {
	for _, e := range slices.Backward(r.events) {
		if e.Cluster != nil {
			return e.Cluster
		}
	}
	return nil
}

// checkRecording passes on what the run noted itself, and checks that its directory is whole.
func (r *record) checkRecording(damage error, out *notes) {
	ended := false
	for _, e := range r.events {
		switch {
		case e.Finding != nil && e.Finding.Check == results.RolloutStuck:
			r.addStuck(*e.Finding, e.At, out)
		case e.Finding != nil:
			out.findings = append(out.findings, *e.Finding)
		case e.Problem != nil:
			out.inconclusive("%s", e.Problem.Message)
		case e.End != nil:
			ended = true
		}
	}
	if !ended {
		out.inconclusive("the run was cut off before it ended")
	}
	for _, err := range []error{damage, r.counts.Damage} {
		if err != nil {
			out.inconclusive("%v", err)
		}
	}
}

// metrics are figures of the upgrade, so they leave out the restart that follows it.
func (r *record) metrics() map[string]float64 {
	metrics := map[string]float64{}
	for _, metric := range r.plan.Rules.Metrics {
		if share, known := r.survivedShare(metric.Survivor); known {
			metrics[metric.Name] = share
		}
		for _, stream := range r.counts.Streams {
			// With no upgrade there is no figure, and a zero would read as a good one.
			if slices.Contains(metric.Streams, stream.Name) && stream.Gated.Sent() > 0 {
				metrics[metric.Name] += float64(r.countInUpgrade(stream, metric.Class))
			}
		}
	}
	return metrics
}

func (r *record) countInUpgrade(stream *tally.Stream, class results.Class) (count int64) {
	for _, account := range stream.Accounts {
		if account.Part != tally.Control && !account.IsMove(r.timeline.Restart()) {
			count += account.Of(class)
		}
	}
	return count
}
