package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// context adds the evidence that does not depend on the cause.
func (s *story) context() {
	if detail := strings.Join(strings.Fields(s.first.Failure.Detail), " "); detail != "" && s.class != results.Transport {
		s.say("The first response said: %s", detail)
	}
	s.logMention()
	s.mentionFaultsElsewhere()
	// These causes name a pod by what the cluster did, and say how themselves.
	if s.link == results.ByTiming && s.cause != results.NoEndpoints && s.cause != results.BackendDisrupted {
		s.say("The link to this pod is by timing only.")
	}
	window := Span{s.sent.From, s.done.To}
	if worst := s.starvation(window); worst != nil {
		s.say("The machine was starved of CPU then (%s: %s), which may have caused this or made it worse.", worst.Source, pressureText(worst))
	}
	for _, gap := range s.gaps {
		if window.overlaps(Span{gap.value.Since, gap.at}) {
			s.say("The watch on %s was broken then, so the times here may be late.", gap.value.Watch)
			break
		}
	}
}

// logMention quotes the first line in which a pod names one of the incident's requests.
func (s *story) logMention() {
	for _, pod := range s.involved() {
		for _, container := range pod.Containers {
			for line := range strings.Lines(s.log(pod, container.Name)) {
				if slices.ContainsFunc(s.requestIDs, func(id string) bool { return mentions(line, id) }) {
					_, text := splitStamp(line)
					s.say("Pod %s logged: %s", pod.Name, text)
					return
				}
			}
		}
	}
}

// mentions does not take request-12 for request-1.
func mentions(line, id string) bool {
	_, after, found := strings.Cut(line, id)
	return found && (after == "" || after[0] < '0' || after[0] > '9')
}

// A machine is starved when tasks wait for a CPU half of the time, or every CPU is busy with a queue behind it.
func starved(p *results.Pressure) bool {
	return (p.Stalled != nil && *p.Stalled >= 0.5) || (p.Busy >= 0.95 && p.Runnable >= 2)
}

func (j *judge) starvation(window Span) (worst *results.Pressure) {
	all := j.Timeline.pressure
	from, _ := slices.BinarySearchFunc(all, window.From, func(p stamped[*results.Pressure], at time.Duration) int { return int(p.at - at) })
	// A reading covers the second before it.
	for _, p := range all[from:] {
		if p.at > window.To+time.Second {
			break
		}
		if starved(p.value) && (worst == nil || p.value.Runnable > worst.Runnable) {
			worst = p.value
		}
	}
	return worst
}

func pressureText(p *results.Pressure) string {
	if p.Stalled != nil {
		return fmt.Sprintf("%.0f%% busy, with tasks waiting %.0f%% of the time", p.Busy*100, *p.Stalled*100)
	}
	return fmt.Sprintf("%.0f%% busy, with %.1f runnable tasks for each CPU", p.Busy*100, p.Runnable)
}

func (j *judge) log(pod *PodLife, container string) string {
	path := results.LogPath(pod.Pod, container)
	if _, read := j.logs[path]; !read {
		if len(j.logs) >= mostLogsHeld {
			clear(j.logs)
		}
		j.logs[path] = string(j.Dir.Log(pod.Pod, container))
	}
	return j.logs[path]
}

const (
	mostLogsHeld = 64
	longestQuote = 240
)

// splitStamp parts a log line from the kubelet's timestamp.
func splitStamp(line string) (time.Time, string) {
	stamp, text, _ := strings.Cut(line, " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		text = line
	}
	if text = strings.TrimSpace(text); len(text) > longestQuote {
		text = strings.ToValidUTF8(text[:longestQuote], "") + "…"
	}
	return at, text
}

func lastLines(log string, until time.Time, count int) (lines []string) {
	for line := range strings.Lines(log) {
		if at, text := splitStamp(line); !at.IsZero() && text != "" && !at.After(until) {
			lines = append(lines, text)
		}
	}
	return lines[max(0, len(lines)-count):]
}

func (j *judge) version(release int) string {
	if releases := j.Result.Releases; release >= 0 && release < len(releases) {
		return releases[release].Version
	}
	return ""
}

// clock gives a time as reports show it, counted from the start of the upgrade.
func (j *judge) clock(at time.Duration) string {
	return fmt.Sprintf("%+.1fs", at.Seconds()-j.Result.UpgradeAt)
}

func (j *judge) stretch(span Span) string {
	if span.To >= Never {
		return fmt.Sprintf("from %s to the end of the run", j.clock(span.From))
	}
	return fmt.Sprintf("from %s to %s", j.clock(span.From), j.clock(span.To))
}

func brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Seconds()), ".0") + " s"
}

func plural(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
