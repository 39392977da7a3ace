package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/results"
)

// Dated is one run of a trend.
type Dated struct {
	Started time.Time
	Dir     string
	Result  results.Result
}

// Trend writes each leg's runs in order of time, and then what is new in the last of them.
func Trend(w io.Writer, runs []Dated, style Style) error {
	byLeg := map[string][]Dated{}
	for _, run := range runs {
		name := legName(&run.Result)
		byLeg[name] = append(byLeg[name], run)
	}
	p := &page{color: style.Color}
	for _, name := range slices.Sorted(maps.Keys(byLeg)) {
		series := byLeg[name]
		slices.SortStableFunc(series, func(a, b Dated) int { return a.Started.Compare(b.Started) })
		p.part()
		p.line(phrase{text: name + "   " + verdictCounts(series)})
		p.part()
		p.trendTable(series)
		p.part()
		p.trendSummary(series)
	}
	return p.writeTo(w)
}

func verdictCounts(series []Dated) string {
	counts := map[results.Verdict]int{}
	for _, run := range series {
		counts[run.Result.Verdict]++
	}
	return fmt.Sprintf("%s: %d passed, %d failed, %d inconclusive",
		plural(len(series), "run"), counts[results.Pass], counts[results.Fail], counts[results.Inconclusive])
}

func (p *page) trendTable(series []Dated) {
	t := table{
		Head: []string{"started (UTC)", "verdict", "sent", "failed", "inherited",
			"p99 before → during", "main cause", "run"},
		Figures: []bool{false, false, true, true, true, false, false, false},
	}
	for _, run := range series {
		sum, phases := total(&run.Result), requestPhases(&run.Result)
		t.Rows = append(t.Rows, []string{
			run.Started.UTC().Format("2006-01-02 15:04"), string(run.Result.Verdict),
			humanize.Comma(sum.Sent()), humanize.Comma(sum.Failed()), humanize.Comma(inheritedFailures(&run.Result)),
			worst(phases, p99, results.PhaseBaseline) + " → " + worst(phases, p99, movePhases...),
			commonestCause(&run.Result), run.Dir,
		})
	}
	inks := map[results.Verdict]ink{results.Fail: red, results.Inconclusive: yellow}
	p.table(t, func(row, column int) ink {
		if column == 1 {
			return inks[series[row].Result.Verdict]
		}
		return noInk
	})
}

// trendSummary leaves out inconclusive runs, since what one of them lacks may only have gone unseen.
func (p *page) trendSummary(series []Dated) {
	var measured []*results.Result
	for i := range series {
		if r := &series[i].Result; r.Verdict != results.Inconclusive && total(r).Sent() > 0 {
			measured = append(measured, r)
		}
	}
	if len(measured) < 2 {
		p.line(phrase{text: "There is no trend yet: that takes two conclusive runs that sent requests."})
		return
	}
	label := func(text string) phrase { return phrase{text: padded(text, labelWidth)} }
	percent := func(ratio float64) string { return fmt.Sprintf("%.2f%%", 100*ratio) }
	p.flow(label("failed"), phrase{text: course(measured, failedRatio, percent)})
	p.flow(label("p99"), phrase{text: course(measured, highestP99, millis)})
	last, earlier := measured[len(measured)-1], measured[:len(measured)-1]
	if appeared := missingFrom(earlier, last); len(appeared) > 0 {
		p.flow(label("new"), phrase{red, joined(", ", appeared...)})
	}
	if gone := missingFrom([]*results.Result{last}, earlier[len(earlier)-1]); len(gone) > 0 {
		p.flow(label("gone"), phrase{text: joined(", ", gone...)})
	}
}

// course draws a figure over the runs, and sets the last beside the median of the others.
func course(runs []*results.Result, figure func(*results.Result) float64, format func(float64) string) string {
	const mostBars = 40
	figures := make([]float64, len(runs))
	for i, run := range runs {
		figures[i] = figure(run)
	}
	earlier := slices.Sorted(slices.Values(figures[:len(figures)-1]))
	median := (earlier[len(earlier)/2] + earlier[(len(earlier)-1)/2]) / 2
	return fmt.Sprintf("%s  %s in the last run, against a median of %s before it",
		sparkline(figures[max(0, len(figures)-mostBars):]), format(figures[len(figures)-1]), format(median))
}

// sparkline keeps its lowest bar for zero, so that a single failure shows.
func sparkline(figures []float64) string {
	levels, highest := []rune("▁▂▃▄▅▆▇█"), cmp.Or(slices.Max(figures), 1)
	bars := make([]rune, len(figures))
	for i, figure := range figures {
		bars[i] = levels[int(math.Ceil(figure/highest*float64(len(levels)-1)))]
	}
	return string(bars)
}

func failedRatio(r *results.Result) float64 {
	sum := total(r)
	return float64(sum.Failed()) / float64(sum.Sent())
}

func highestP99(r *results.Result) (highest float64) {
	for _, phase := range requestPhases(r) {
		highest = max(highest, phase.P99Ms)
	}
	return highest
}

// requestPhases leaves out the probes, whose work is slow by nature.
func requestPhases(r *results.Result) (phases []results.PhaseResult) {
	for _, stream := range r.Streams {
		if stream.Probe == "" {
			phases = append(phases, stream.Phases...)
		}
	}
	return phases
}

func inheritedFailures(r *results.Result) (count int64) {
	for _, incident := range r.Incidents {
		if incident.Origin == results.OriginInherited {
			count += incident.Count
		}
	}
	return count
}

// troubles counts a run's failures by cause. An error finding is there under its check, with no failures.
func troubles(r *results.Result) map[string]int64 {
	counts := map[string]int64{}
	for _, finding := range r.Findings {
		if finding.Severity == results.SeverityError {
			counts[finding.Check] = 0
		}
	}
	for _, incident := range r.Incidents {
		counts[string(incident.Cause)] += incident.Count
	}
	return counts
}

func commonestCause(r *results.Result) string {
	counts := troubles(r)
	if len(counts) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int {
		return cmp.Compare(counts[a], counts[b])
	})
}

// missingFrom lists the troubles of one run that none of the others had.
func missingFrom(others []*results.Result, one *results.Result) []string {
	only := troubles(one)
	for _, other := range others {
		for name := range troubles(other) {
			delete(only, name)
		}
	}
	return slices.Sorted(maps.Keys(only))
}
