// Package judge judges a saved run: budgets, incidents, causes and findings. It is a pure function of the directory.
package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// Judgement is a run's result, with what it was drawn from.
type Judgement struct {
	Dir      *results.Dir
	Timeline *Timeline
	Result   results.Result
}

type judge struct {
	Judgement
	tallies   []*tally
	agents    []agentTally
	churns    []Span
	soak      Span
	breach    stamped[*results.Breach]
	webhooks  map[string]*route
	gaps      []stamped[*results.Gap]
	scheduled []int64
	ended     bool
	survival  map[string]float64
	logs      map[string]string
	failure   failure // the one being diagnosed, which spares each an allocation
	// dirty says why the baseline was not clean, and doubts why else the run cannot pass.
	dirty, doubts []string
}

// The generator fell behind if this share of a stream was late, or one request was this late during a roll.
const (
	mostLate     = 0.05
	worstRollLag = time.Second
)

func fellBehind(late, scheduled int64) bool { return float64(late) > mostLate*float64(scheduled) }

// Judge gives the verdict on a run, however it ended.
func Judge(dir *results.Dir) *Judgement {
	run := dir.Run
	j := &judge{survival: map[string]float64{}, logs: map[string]string{}, webhooks: map[string]*route{}}
	j.Judgement = Judgement{Dir: dir, Timeline: newTimeline(dir.Events), Result: results.Result{
		FormatVersion: results.FormatVersion, Scenario: run.Scenario, Leg: run.Leg, Gates: !run.Measured,
		Releases: append([]results.Release{}, run.Releases...), Alterations: append([]string{}, run.Alterations...),
		Images: append([]results.Image{}, run.Images...), Access: []results.Access{}, Streams: []results.StreamResult{},
		Findings: []results.Finding{}, Faults: []results.FaultResult{}, Metrics: map[string]float64{},
	}}
	j.Timeline.addFaults(run.Faults, dir.Events)
	j.readEvents()
	j.readAgents()
	j.soak, _ = j.Timeline.soak()
	for _, roll := range j.Timeline.Rolls {
		j.churns = append(j.churns, j.Timeline.churn(roll))
	}
	for _, stream := range run.Streams {
		j.tallies = append(j.tallies, j.newTally(stream))
	}
	for _, damage := range []error{dir.Damage, dir.Samples(j.tallySample)} {
		if damage != nil {
			j.doubt("%v", damage)
		}
	}
	attributed := j.attribute()
	j.Result.Incidents = j.describeAll(attributed.incidents)
	j.judgeAgents()
	j.account(attributed)
	j.judgeFaults(attributed)
	j.judgeSoak()
	j.judgeSlowdowns()
	j.judgeRollback()
	j.check()
	j.measure()
	j.decide()
	return &j.Judgement
}

func (j *judge) doubt(format string, args ...any) {
	j.doubts = append(j.doubts, fmt.Sprintf(format, args...))
}

func (j *judge) readEvents() {
	if len(j.Timeline.Rolls) > 0 {
		j.Result.UpgradeAt = seconds(j.Timeline.upgradeAt())
	}
	for _, e := range j.Dir.Events {
		switch {
		case e.Cluster != nil:
			j.Result.Cluster = e.Cluster
		case e.Access != nil:
			j.Result.Access = append(j.Result.Access, *e.Access)
		case e.Finding != nil:
			j.Result.Findings = append(j.Result.Findings, *e.Finding)
		case e.Gap != nil:
			j.gaps = append(j.gaps, stamped[*results.Gap]{e.At, e.Gap})
		case e.Problem != nil:
			j.doubt("%s", e.Problem.Message)
		case e.Breach != nil:
			j.breach = stamped[*results.Breach]{e.At, e.Breach}
		case e.Roll != nil && e.Roll.Automatic && len(j.Result.Releases) >= 2:
			j.Result.Releases = append(j.Result.Releases, j.Result.Releases[len(j.Result.Releases)-2])
		case e.LoadEnd != nil:
			j.scheduled = e.LoadEnd.Scheduled
		case e.End != nil:
			j.ended = true
		}
	}
	if !j.ended {
		j.doubt("the run was cut off before it ended")
	}
}

// account checks each stream's samples against the pacer's count, and the generator against the schedule.
func (j *judge) account(attributed *attribution) {
	var disruption bursts
	for i, t := range j.tallies {
		if t.total.Unsent > 0 {
			j.doubt("%s: the generator could not send %s (%s)", t.Name, plural(t.total.Unsent, "request"), t.unsent.Kind)
		}
		if i < len(j.scheduled) && j.scheduled[i] != t.total.Scheduled {
			j.doubt("%s: %d requests were scheduled and %d were recorded", t.Name, j.scheduled[i], t.total.Scheduled)
			t.total.Add(results.Unsent, max(0, j.scheduled[i]-t.total.Scheduled))
		}
		if fellBehind(t.late, t.total.Scheduled) {
			j.doubt("%s: the generator fell behind: %d of %d requests went out over %s late", t.Name, t.late, t.total.Scheduled, brief(lateAfter))
		} else if t.worstRollLag > worstRollLag {
			j.doubt("%s: the generator fell behind by %s during the roll", t.Name, brief(t.worstRollLag))
		}
		if failed := t.before.Failed(); failed > 0 {
			j.dirty = append(j.dirty, fmt.Sprintf("the baseline was not clean: %s failed %d of %d requests before the upgrade (%s)",
				t.Name, failed, t.before.Sent(), cmp.Or(t.firstDirt.Detail, string(t.firstDirt.Kind))))
		}
		for _, each := range t.disruption {
			disruption.add(each.Span, each.onset, 0)
		}
		j.Result.Streams = append(j.Result.Streams, j.streamResult(t, attributed))
	}
	j.Result.DisruptionSeconds = seconds(disruption.total())
}

func (j *judge) measure() {
	for _, metric := range j.Dir.Run.Rules.Metrics {
		if share, known := j.survival[metric.Survivor]; known {
			j.Result.Metrics[metric.Name] = share
		}
		for _, t := range j.tallies {
			// With no upgrade there is no figure, and a zero would read as a good one.
			if slices.Contains(metric.Streams, t.Name) && t.gated.Sent() > 0 {
				j.Result.Metrics[metric.Name] += float64(t.gated.Of(metric.Class))
			}
		}
	}
}

func (j *judge) decide() {
	var failures []string
	for _, stream := range j.Result.Streams {
		for _, breach := range stream.Breaches {
			failures = append(failures, stream.Name+": "+breach)
		}
	}
	for _, fault := range j.Result.Faults {
		for _, breach := range fault.Breaches {
			failures = append(failures, fmt.Sprintf("%s@%s: %s", fault.Kind, fault.At, breach))
		}
	}
	for _, finding := range j.Result.Findings {
		switch {
		case finding.Severity != results.SeverityError || finding.Waived != "":
		case finding.Check == checkNoOp:
			j.doubt("%s: %s", finding.Check, finding.Message)
		default:
			failures = append(failures, finding.String())
		}
	}
	// A rollback can take the evidence away with it.
	if len(failures) == 0 && j.breach.value != nil {
		failures = append(failures, j.breach.value.Reason)
	}
	if len(failures)+len(j.doubts)+len(j.dirty) == 0 {
		j.doubtCoverage()
	}
	switch {
	case len(j.dirty) > 0:
		j.Result.Verdict, j.Result.Reasons = results.Inconclusive, slices.Concat(j.dirty, j.doubts, failures)
	case len(failures) > 0:
		j.Result.Verdict, j.Result.Reasons = results.Fail, slices.Concat(failures, j.doubts)
	case len(j.doubts) > 0:
		j.Result.Verdict, j.Result.Reasons = results.Inconclusive, j.doubts
	default:
		j.Result.Verdict, j.Result.Reasons = results.Pass, []string{}
	}
}

// doubtCoverage asks whether a run in which nothing went wrong tested anything.
func (j *judge) doubtCoverage() {
	run, rolls := j.Dir.Run, j.Timeline.Rolls
	switch {
	case len(j.tallies) == 0 || len(j.scheduled) != len(j.tallies):
		j.doubt("no load was recorded to its end")
	case !run.LoadOnly && (len(rolls) == 0 || len(rolls) < len(run.Releases)-1 || rolls[len(rolls)-1].To == Never):
		j.doubt("the upgrade did not finish")
	}
	for _, t := range j.tallies {
		if t.gated.Sent() == 0 || (!run.LoadOnly && t.before.Sent() == 0) || (run.LoadOnly && t.gated.Sent() < run.Rules.MinExposed) {
			j.doubt("%s: too few requests were sent to judge by", t.Name)
		}
		needed := run.Rules.MinExposed
		if t.Probe != "" {
			needed = 1
		}
		for _, sent := range t.exposedSent {
			if sent.count < needed {
				j.doubt("%s: only %s overlapped the roll, and %d are needed; raise its rate", t.Name, plural(sent.count, "request"), needed)
			}
		}
	}
}
