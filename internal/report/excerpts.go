package report

import (
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

const (
	excerptLines   = 24
	longestLogLine = 400
	mostExcerpts   = 3 // for one incident
	excerptBudget  = 1 << 20
)

// excerpt is the part of a container's log around an incident.
type excerpt struct {
	Path  shown     `json:"path"`
	Lines []logLine `json:"lines"`
}

type logLine struct {
	// At is on the run's clock, if the kubelet stamped the line.
	At   *int64 `json:"at,omitempty"`
	Text shown  `json:"text"`
	// Names is true of a line that has one of the incident's request IDs.
	Names bool `json:"names,omitempty"`
}

type logReader struct {
	started time.Time
	logs    map[string]func() []byte
	budget  int
}

func newLogReader(j *judge.Judgement) *logReader {
	r := &logReader{started: j.Dir.Run.Started, logs: map[string]func() []byte{}, budget: excerptBudget}
	for _, pod := range j.Timeline.Pods {
		for _, container := range pod.Containers {
			r.logs[results.LogPath(pod.Pod, container.Name)] = func() []byte { return j.Dir.Log(pod.Pod, container.Name) }
		}
	}
	return r
}

// excerpts names every log of an incident, and quotes the first few while the page has room.
func (r *logReader) excerpts(in *results.Incident) []excerpt {
	all := []excerpt{}
	for i, path := range in.Logs {
		e := excerpt{Path: shown(path), Lines: []logLine{}}
		if read := r.logs[path]; read != nil && i < mostExcerpts && r.budget > 0 {
			e.Lines = r.around(string(read()), in)
		}
		all = append(all, e)
	}
	return all
}

// around centres on the first line that names a request, or else on the time at which the incident began.
func (r *logReader) around(log string, in *results.Incident) []logLine {
	var lines []logLine
	centre := -1
	for raw := range strings.Lines(log) {
		raw = strings.TrimRight(raw, "\r\n")
		var line logLine
		stamp, text, _ := strings.Cut(raw, " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			raw, line.At = text, new(at.Sub(r.started).Milliseconds())
			if centre < 0 && at.Sub(r.started) >= offset(in.Start) {
				centre = len(lines)
			}
		}
		line.Text = shown(clip(strings.ReplaceAll(raw, "\t", "    "), longestLogLine))
		line.Names = slices.ContainsFunc(in.RequestIDs, func(id string) bool { return hasID(raw, id) })
		lines = append(lines, line)
	}
	if named := slices.IndexFunc(lines, func(l logLine) bool { return l.Names }); named >= 0 {
		centre = named
	} else if centre < 0 {
		centre = len(lines)
	}
	from := max(0, min(centre-excerptLines/2, len(lines)-excerptLines))
	lines = append([]logLine{}, lines[from:min(len(lines), from+excerptLines)]...)
	for i, line := range lines {
		lines[i].Text = shown(strings.Clone(string(line.Text))) // lets go of the whole log
		r.budget -= len(line.Text.String()) + len(`{"at":86400000,"text":""},`)
	}
	return lines
}

// hasID does not take request-12 for request-1.
func hasID(line, id string) bool {
	_, after, found := strings.Cut(line, id)
	return found && (after == "" || after[0] < '0' || after[0] > '9')
}
