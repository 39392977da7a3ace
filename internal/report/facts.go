package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// fact is something that a reader needs in order to weigh the verdict.
type fact struct{ Label, Text string }

const notTestedLabel = "not tested"

func facts(j *judge.Judgement) (all []fact) {
	r := &j.Result
	add := func(label, text string) {
		if text != "" {
			all = append(all, fact{label, text})
		}
	}
	if r.Verdict == results.Pass {
		add("tested", exposure(j))
	}
	for _, entry := range r.NotTested {
		add(notTestedLabel, notTestedText(entry))
	}
	add("gate", when(r.Gate == results.GateCandidate, "the candidate's failures alone; inherited ones do not count"))
	add("soak", soakText(r.Soak))
	add("rollback", rollbackText(r))
	for _, stream := range r.Streams {
		add("latency", slowdownText(stream))
		add("probe", probeText(stream))
		closed := stream.ClosedPolitely
		add("sockets", when(closed > 0, stream.Name+": the server closed "+humanize.Comma(closed)+" politely"))
	}
	for _, alteration := range r.Alterations {
		add("altered", "The old release was changed: "+alteration)
	}
	for _, patch := range j.Dir.Run.Patches {
		add("patched", patch)
	}
	all = append(all, failedLogs(j)...)
	for _, fault := range r.Faults {
		add("fault", faultText(fault))
		add("helm", when(fault.HelmError != "", "failed under "+fault.Kind+": "+fault.HelmError))
		add("helm", when(fault.RetryError != "", "failed again once that was lifted: "+fault.RetryError))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Metrics)) {
		add("metric", name+" = "+metricText(r.Metrics[name]))
	}
	add("agents", when(len(r.Agents) > 1, agentsText(r.Agents)))
	return all
}

// allFacts adds those that a terminal has no room for.
func allFacts(j *judge.Judgement) []fact {
	all := append(facts(j), fact{"agents", when(len(j.Result.Agents) == 1, agentsText(j.Result.Agents))},
		fact{"ready", lowestReady(j)})
	for _, access := range j.Result.Access {
		all = append(all, fact{"load", accessText(access)})
	}
	return slices.DeleteFunc(all, func(f fact) bool { return f.Text == "" })
}

func notTestedText(entry results.NotTested) string { return entry.What + " (" + entry.Why + ")" }

func metricText(value float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 6, 64), "0"), ".")
}

func accessText(a results.Access) string {
	link := "not traced to pods"
	if a.Traced {
		link = "traced to pods by conntrack"
	}
	lag := when(a.RouteLag > 0, "with routes synced every "+spanText(a.RouteLag))
	return joined(", ", fmt.Sprintf("to Service %s at %s (%s)", a.Service, a.Address, a.Via), link, lag)
}

func agentsText(agents []results.AgentResult) string {
	if len(agents) == 0 {
		return ""
	}
	var nodes, shares []string
	var offset, clockError, away float64
	for _, a := range agents {
		nodes = appendNew(nodes, a.Node)
		shares = append(shares, humanize.Comma(a.Sent())+when(a.Lost != "", " (lost)"))
		offset, clockError = max(offset, math.Abs(a.ClockOffsetMs)), max(clockError, a.ClockErrorMs)
		away = max(away, a.AwaySeconds)
	}
	return joined(" ",
		fmt.Sprintf("%d on %s, which sent %s.", len(agents), plural(len(nodes), "node"), some(shares, 8)),
		fmt.Sprintf("Clocks were off by up to %s, and are corrected to within %s.", millis(offset), millis(clockError)),
		when(away >= 1, "The longest that one went unheard was "+secondsText(away)+"."))
}

// exposure says what a zero is worth.
func exposure(j *judge.Judgement) string {
	t, load := j.Timeline, loadSpan(j.Timeline)
	if len(t.Rolls) == 0 {
		sent := plural(total(&j.Result).Sent(), "request")
		return fmt.Sprintf("%s over %s. No cluster was watched.", sent, spanText(load.Length()))
	}
	var sum results.Exposure
	for _, stream := range j.Result.Streams {
		sum.Requests += stream.Exposure.Requests
		sum.Connections += stream.Exposure.Connections
		sum.LongestGapMs = max(sum.LongestGapMs, stream.Exposure.LongestGapMs)
	}
	afterRoll := load.To - t.Rolls[len(t.Rolls)-1].To
	return joined(" ",
		"Of the "+humanize.Comma(total(&j.Result).Sent())+" sent, "+plural(sum.Requests, "request")+" on "+
			plural(sum.Connections, "connection")+" met pods being replaced.",
		"The longest gap in a stream was "+millis(sum.LongestGapMs)+"; a shorter outage can go unseen.",
		"Load ran for "+spanText(load.To-t.UpgradeAt())+" from the start of the upgrade"+
			when(afterRoll > 0, ", "+spanText(afterRoll)+" of that after the last roll had ended")+".")
}

func lowestReady(j *judge.Judgement) string {
	var counts []string
	for i, stream := range j.Result.Streams {
		if stream.LowestReady != nil {
			counts = appendNew(counts, plural(*stream.LowestReady, "ready pod")+" behind "+j.Dir.Run.Streams[i].Service)
		}
	}
	return when(len(counts) > 0, "at the lowest, "+some(counts, 6))
}

func faultText(fault results.FaultResult) string {
	name := joined(" on ", joined("@", fault.Kind, fault.At), fault.Victim)
	if !fault.Confirmed {
		return joined(": ", name+", not confirmed", fault.Evidence)
	}
	recovery := "no recovery was seen"
	if fault.RecoverySeconds != nil {
		recovery = "recovered in " + secondsText(*fault.RecoverySeconds)
	}
	cost := fmt.Sprintf("%s, confirmed; it failed %s of the requests; %s", name, humanize.Comma(fault.Failures), recovery)
	return joined(". ", cost, fault.Evidence)
}
