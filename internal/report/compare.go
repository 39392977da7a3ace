package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// Compare writes what changed from run a to run b: the verdict, incidents, findings, counts and latency.
func Compare(w io.Writer, a, b *judge.Judgement) error {
	p := &page{}
	before, after := &a.Result, &b.Result
	p.headline("A  ", before)
	p.headline("B  ", after)
	p.part()
	verdicts := moved(string(before.Verdict), string(after.Verdict)) + when(before.Verdict == after.Verdict, " in both")
	p.line(phrase{text: padded("verdict", labelWidth) + verdicts})
	p.noteIfInconclusive("A", before)
	p.noteIfInconclusive("B", after)
	ranInBoth := func(key likeness) bool { return ran(before, key[0]) && ran(after, key[0]) }
	p.changes([]string{"incidents", "stream", "class", "cause", "failed"},
		incidentCounts(before), incidentCounts(after), ranInBoth)
	p.changes([]string{"findings", "check", "object", "severity", "count"},
		findingCounts(before), findingCounts(after), func(likeness) bool { return true })
	p.streamChanges(before, after)
	p.phaseChanges(before, after)
	p.metricChanges(before.Metrics, after.Metrics)
	return p.writeTo(w)
}

func (p *page) noteIfInconclusive(name string, r *results.Result) {
	if r.Verdict == results.Inconclusive {
		note := name + " is inconclusive, so what it lacks may only have gone unseen: " + some(reasons(r), 1)
		p.flow(phrase{text: padded("note", labelWidth)}, phrase{text: note})
	}
}

func ran(r *results.Result, stream string) bool { return streamNamed(r, stream).Sent() > 0 }

func streamNamed(r *results.Result, name string) results.StreamResult {
	if i := slices.IndexFunc(r.Streams, func(s results.StreamResult) bool { return s.Name == name }); i >= 0 {
		return r.Streams[i]
	}
	return results.StreamResult{}
}

func moved(from, to string) string {
	if from == to {
		return from
	}
	return from + " → " + to
}

func uninked(int, int) ink { return noInk }

// likeness is what makes something the same in two runs, whose pods have other names.
type likeness [3]string

// occurrence is how often something came up, and a trait that may change without making it another thing.
type occurrence struct {
	count int64
	trait string
}

func incidentCounts(r *results.Result) map[likeness]occurrence {
	counts := map[likeness]occurrence{}
	for _, in := range r.Incidents {
		key := likeness{in.Stream, string(in.Class), string(in.Cause)}
		counts[key] = occurrence{counts[key].count + in.Count, string(in.Cause)}
	}
	return counts
}

func findingCounts(r *results.Result) map[likeness]occurrence {
	counts := map[likeness]occurrence{}
	for _, f := range slices.SortedStableFunc(slices.Values(r.Findings), byGravity) {
		key := likeness{f.Check, stableName(f.Object)}
		counts[key] = occurrence{counts[key].count + 1, cmp.Or(counts[key].trait, severityLabel(f))}
	}
	return counts
}

func (p *page) changes(head []string, before, after map[likeness]occurrence, inBoth func(likeness) bool) {
	p.part()
	both := maps.Clone(before)
	maps.Copy(both, after)
	if len(both) == 0 {
		p.line(phrase{text: head[0] + ": none in either run"})
		return
	}
	t := table{Head: head, Figures: []bool{false, false, false, false, true}}
	for _, key := range slices.SortedFunc(maps.Keys(both), func(a, b likeness) int { return slices.Compare(a[:], b[:]) }) {
		was, now := before[key], after[key]
		state, counts := "stayed", humanize.Comma(was.count)+" → "+humanize.Comma(now.count)
		switch {
		case !inBoth(key):
			state, counts = "only in "+when(was.count > 0, "A")+when(now.count > 0, "B"), humanize.Comma(was.count+now.count)
		case was.count == 0:
			state = "appeared"
		case now.count == 0:
			state = "went"
		}
		trait := moved(cmp.Or(was.trait, now.trait), cmp.Or(now.trait, was.trait))
		t.Rows = append(t.Rows, []string{state, key[0], key[1], trait, counts})
	}
	order := []string{"appeared", "went", "stayed", "only in A", "only in B"}
	slices.SortStableFunc(t.Rows, func(a, b []string) int {
		return cmp.Compare(slices.Index(order, a[0]), slices.Index(order, b[0]))
	})
	p.table(t, uninked)
}

func streamNames(runs ...*results.Result) (names []string) {
	for _, r := range runs {
		for _, stream := range r.Streams {
			if stream.Scheduled > 0 && !slices.Contains(names, stream.Name) {
				names = append(names, stream.Name)
			}
		}
	}
	return names
}

// shift gives a figure in both runs. A side that sent nothing has no figure, rather than a zero.
func shift(a, b results.Ledger, from, to string) string {
	return moved(cmp.Or(when(a.Scheduled > 0, from), noFigure), cmp.Or(when(b.Scheduled > 0, to), noFigure))
}

func (p *page) streamChanges(before, after *results.Result) {
	t := table{
		Head:    []string{"stream", "sent", "transport", "platform", "unattributed", "unsent", "stalls", "disruption"},
		Figures: []bool{false, true, true, true, true, true, true, true},
	}
	for _, name := range streamNames(before, after) {
		a, b := streamNamed(before, name), streamNamed(after, name)
		counts := func(from, to int64) string {
			return shift(a.Ledger, b.Ledger, humanize.Comma(from), humanize.Comma(to))
		}
		t.Rows = append(t.Rows, []string{
			name, counts(a.Sent(), b.Sent()), counts(a.Transport, b.Transport), counts(a.Platform, b.Platform),
			counts(a.Unattributed, b.Unattributed), counts(a.Unsent, b.Unsent), counts(a.Stalls, b.Stalls),
			shift(a.Ledger, b.Ledger, secondsText(a.DisruptionSeconds), secondsText(b.DisruptionSeconds)),
		})
	}
	p.part()
	p.table(t, uninked)
}

// phasesByName numbers a phase that comes again, as the upgrade does in a leg of several stops.
func phasesByName(stream results.StreamResult, names []string) (map[string]results.PhaseResult, []string) {
	phases, seen := map[string]results.PhaseResult{}, map[string]int{}
	for _, phase := range stream.Phases {
		seen[phase.Name]++
		name := phase.Name + when(seen[phase.Name] > 1, fmt.Sprintf(" %d", seen[phase.Name]))
		phases[name] = phase
		if phase.Sent() > 0 {
			names = appendNew(names, name)
		}
	}
	return phases, names
}

func (p *page) phaseChanges(before, after *results.Result) {
	t := table{
		Head:    []string{"stream", "phase", "failed", "p50", "p99", "max"},
		Figures: []bool{false, false, true, false, false, false},
	}
	for _, stream := range streamNames(before, after) {
		was, names := phasesByName(streamNamed(before, stream), nil)
		now, names := phasesByName(streamNamed(after, stream), names)
		for _, name := range names {
			a, b := was[name], now[name]
			t.Rows = append(t.Rows, []string{
				stream, name, shift(a.Ledger, b.Ledger, humanize.Comma(a.Failed()), humanize.Comma(b.Failed())),
				latencyChange(a, b, p50), latencyChange(a, b, p99), latencyChange(a, b, slowest),
			})
		}
	}
	p.part()
	p.table(t, uninked)
}

func latencyChange(a, b results.PhaseResult, figure func(results.PhaseResult) float64) string {
	from, to := worst([]results.PhaseResult{a}, figure), worst([]results.PhaseResult{b}, figure)
	if from == to || figure(a) <= 0 || figure(b) <= 0 {
		return moved(from, to)
	}
	return fmt.Sprintf("%s (%+.0f%%)", moved(from, to), 100*(figure(b)/figure(a)-1))
}

func (p *page) metricChanges(before, after map[string]float64) {
	both := map[string]float64{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	t := table{Head: []string{"metric", "value"}, Figures: make([]bool, 2)}
	for _, name := range slices.Sorted(maps.Keys(both)) {
		figure := func(metrics map[string]float64) string {
			value, measured := metrics[name]
			return cmp.Or(when(measured, metricText(value)), noFigure)
		}
		t.Rows = append(t.Rows, []string{name, moved(figure(before), figure(after))})
	}
	p.part()
	p.table(t, uninked)
}
