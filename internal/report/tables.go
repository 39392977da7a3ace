package report

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// table is rows of text. Figures marks the columns that align to the right.
type table struct {
	Head    []string
	Figures []bool
	Rows    [][]string
}

// classes are in the order of the ledger.
var classes = []results.Class{results.OK, results.Transport, results.Platform, results.Unattributed, results.Unsent}

// classHeads say what a class is. Its own name, "unattributed", would read as "we do not know why".
var classHeads = map[results.Class]string{
	results.OK: "ok", results.Transport: "no response", results.Platform: "platform error",
	results.Unattributed: "bad response", results.Unsent: "unsent",
}

// isLoss reports whether a column counts requests that did not end well.
func isLoss(head string) bool {
	return head == "failed" ||
		slices.ContainsFunc(classes[1:], func(c results.Class) bool { return classHeads[c] == head })
}

// movePhases are those in which pods are replaced.
var movePhases = []string{
	results.PhaseUpgrade, results.PhaseSkew, results.PhaseRollback, results.PhaseRestart, results.PhaseConfigure,
}

// streamTable has no rows if there was no load.
func streamTable(j *judge.Judgement) table {
	streams, sum := j.Result.Streams, total(&j.Result)
	if sum.Scheduled == 0 {
		return table{}
	}
	t := table{Rows: make([][]string, len(streams))}
	column := func(name string, figure bool, cell func(results.StreamResult) string) {
		t.Head, t.Figures = append(t.Head, name), append(t.Figures, figure)
		for i, stream := range streams {
			t.Rows[i] = append(t.Rows[i], cell(stream))
		}
	}
	column("stream", false, func(s results.StreamResult) string { return s.Name })
	column("sent", true, func(s results.StreamResult) string { return humanize.Comma(s.Sent()) })
	for _, class := range classes {
		if class != results.Unsent || sum.Unsent > 0 {
			column(classHeads[class], true, func(s results.StreamResult) string { return humanize.Comma(s.Of(class)) })
		}
	}
	if slices.ContainsFunc(streams, func(s results.StreamResult) bool { return s.Stalls > 0 }) {
		column("stalls", true, func(s results.StreamResult) string { return humanize.Comma(s.Stalls) })
	}
	if j.Dir.Run.LoadOnly {
		column("p50", true, func(s results.StreamResult) string { return worst(s.Phases, p50) })
		column("p99", true, func(s results.StreamResult) string { return worst(s.Phases, p99) })
		column("max", true, func(s results.StreamResult) string { return worst(s.Phases, slowest) })
		return t
	}
	column("p99 before → during", false, func(s results.StreamResult) string {
		return worst(s.Phases, p99, results.PhaseBaseline) + " → " + worst(s.Phases, p99, movePhases...)
	})
	return t
}

// hopTable adds up the streams for each part of the run, so that its rows sum to the verdict's counts.
// It has no rows if no hop began.
func hopTable(j *judge.Judgement) table {
	t := table{Head: []string{"hop", "sent", "failed", "p99"}, Figures: []bool{false, true, true, false}}
	if len(j.Timeline.Rolls) == 0 || total(&j.Result).Scheduled == 0 {
		return t
	}
	baseline := worst(servedPhases(j.Result.Streams, []int{0}), p99)
	for _, hop := range hopsOf(j) {
		var sent, failed int64
		for _, stream := range j.Result.Streams {
			for _, i := range hop.phases {
				sent, failed = sent+stream.Phases[i].Sent(), failed+stream.Phases[i].Failed()
			}
		}
		latency := when(hop.phases[0] > 0, baseline+" → ") + worst(servedPhases(j.Result.Streams, hop.phases), p99)
		t.Rows = append(t.Rows, []string{hop.name, humanize.Comma(sent), humanize.Comma(failed), latency})
	}
	return t
}

// hop is one row of hopTable, with the indexes of its phases.
type hop struct {
	name   string
	phases []int
}

func hopsOf(j *judge.Judgement) (hops []hop) {
	phases := j.Timeline.Phases
	for i := range phases {
		// A held skew is part of its hop, which then goes on in a phase of its own.
		isSkewed := i > 1 && (phases[i].Name == results.PhaseSkew || phases[i-1].Name == results.PhaseSkew)
		if isSkewed && phases[i].Hop == phases[i-1].Hop {
			hops[len(hops)-1].phases = append(hops[len(hops)-1].phases, i)
			continue
		}
		name := phases[i].Name
		// The verdict's line already says where a lone upgrade goes.
		isPlain := name == results.PhaseUpgrade && len(stops(&j.Result)) <= 2
		if slices.Contains(movePhases, name) && !isPlain {
			name = joined(" ", name, j.Timeline.Version(phases[i].Hop))
		}
		hops = append(hops, hop{name, []int{i}})
	}
	return hops
}

// servedPhases leaves out the probes, whose work is slow by nature, unless there is nothing else.
func servedPhases(streams []results.StreamResult, indexes []int) (phases []results.PhaseResult) {
	onlyProbes := !slices.ContainsFunc(streams, func(s results.StreamResult) bool { return s.Probe == "" })
	for _, stream := range streams {
		for i, phase := range stream.Phases {
			if (stream.Probe == "" || onlyProbes) && slices.Contains(indexes, i) {
				phases = append(phases, phase)
			}
		}
	}
	return phases
}

func p50(p results.PhaseResult) float64     { return p.P50Ms }
func p99(p results.PhaseResult) float64     { return p.P99Ms }
func slowest(p results.PhaseResult) float64 { return p.MaxMs }

const noFigure = "–"

// worst is the highest of a figure over the named phases, or over all if none is named.
func worst(phases []results.PhaseResult, figure func(results.PhaseResult) float64, names ...string) string {
	highest := -1.0
	for _, phase := range phases {
		if phase.Sent() > 0 && (len(names) == 0 || slices.Contains(names, phase.Name)) {
			highest = max(highest, figure(phase))
		}
	}
	if highest < 0 {
		return noFigure
	}
	return millis(highest)
}
