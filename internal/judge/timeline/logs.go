package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	maxCachedLogs = 64
	longestQuote  = 240
	linesQuoted   = 3
)

// Logs quotes from the pods' logs. It is apart from the Timeline so that its cache is freed once a run is judged.
type Logs struct {
	dir   *results.Dir
	cache map[string]string
}

// NewLogs reads logs from a run directory as they are asked for.
func NewLogs(dir *results.Dir) *Logs { return &Logs{dir, map[string]string{}} }

func (l *Logs) read(pod *PodLife, container string) string {
	path := results.LogPath(pod.Pod, container)
	if _, cached := l.cache[path]; !cached {
		if len(l.cache) >= maxCachedLogs {
			clear(l.cache)
		}
		l.cache[path] = string(l.dir.Log(pod.Pod, container))
	}
	return l.cache[path]
}

// Paths returns where in the run directory a pod has logs that are not empty.
func (l *Logs) Paths(pod *PodLife) (paths []string) {
	for _, container := range pod.Containers {
		if l.read(pod, container.Name) != "" {
			paths = append(paths, results.LogPath(pod.Pod, container.Name))
		}
	}
	return paths
}

// FirstMention returns the first line in which a pod names one of the requests.
func (l *Logs) FirstMention(pod *PodLife, requestIDs []string) (text string, found bool) {
	for _, container := range pod.Containers {
		for line := range strings.Lines(l.read(pod, container.Name)) {
			if slices.ContainsFunc(requestIDs, func(id string) bool { return mentions(line, id) }) {
				_, text = splitTimestamp(line)
				return text, true
			}
		}
	}
	return "", false
}

// mentions does not take request-12 for request-1.
func mentions(line, id string) bool {
	_, after, found := strings.Cut(line, id)
	return found && (after == "" || after[0] < '0' || after[0] > '9')
}

// LastLines returns the last few lines that a container wrote before it exited.
func (l *Logs) LastLines(pod *PodLife, exit ContainerExit) []string {
	// The container's successor may have written more before the exit was reported.
	log, _, _ := strings.Cut(l.read(pod, exit.Container), results.LogEnd(exit.ContainerID))
	return l.linesUntil(log, exit.At)
}

func (l *Logs) linesUntil(log string, end time.Duration) (lines []string) {
	until := l.dir.Run.Started.Add(end)
	for line := range strings.Lines(log) {
		if at, text := splitTimestamp(line); !at.IsZero() && text != "" && !at.After(until) {
			lines = append(lines, text)
		}
	}
	return lines[max(0, len(lines)-linesQuoted):]
}

// Before returns the last few lines that a pod's containers had written by a time.
func (l *Logs) Before(pod *PodLife, at time.Duration) (lines []string) {
	for _, container := range pod.Containers {
		lines = append(lines, l.linesUntil(l.read(pod, container.Name), at)...)
	}
	return lines
}

// splitTimestamp parts a log line from the kubelet's timestamp, and shortens it for quoting.
func splitTimestamp(line string) (time.Time, string) {
	stamp, text, _ := strings.Cut(line, " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		text = line
	}
	text = strings.TrimSpace(text)
	if len(text) > longestQuote {
		text = strings.ToValidUTF8(text[:longestQuote], "") + "…"
	}
	return at, text
}
