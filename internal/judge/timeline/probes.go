package timeline

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// The kubelet gives every failed probe the same reason, so only its message says which probe failed, and how.
var probeTimeout = regexp.MustCompile(`context deadline exceeded|Client\.Timeout|i/o timeout|timed out|timeout: `)

func (p *PodLife) addWarning(at time.Duration, warning *results.Warning) {
	switch warning.Reason {
	case "Unhealthy":
		p.addProbeFailure(at, warning.Message)
	case "FailedPreStopHook":
		p.PreStopFailure = warning.Message
	}
}

func (p *PodLife) addProbeFailure(at time.Duration, message string) {
	p.probeFailures = append(p.probeFailures, stamped[string]{at, strings.TrimSpace(message)})
	if !strings.HasPrefix(message, "Liveness probe failed") {
		return
	}
	next := slices.IndexFunc(p.Exits, func(e ContainerExit) bool { return e.At >= at })
	if next >= 0 && p.Exits[next].At <= at+p.Grace+ExitLag {
		p.Exits[next].LivenessFailed, p.Exits[next].LivenessTimedOut = at, probeTimeout.MatchString(message)
	}
}

// LastProbeFailure returns the kubelet's words on the last probe that a pod failed by a time, once it had been Ready.
func (p *PodLife) LastProbeFailure(by time.Duration) string {
	for _, failure := range slices.Backward(p.probeFailures) {
		if failure.at > p.FirstReady() && failure.at <= by+ExitLag {
			return failure.value
		}
	}
	return ""
}

// UnreadyByTimeout reports whether a pod was out of service at a time because its probe had timed out.
func (p *PodLife) UnreadyByTimeout(at time.Duration) bool {
	for i, ready := range p.ReadySpans {
		away := Span{ready.To - WatchLag, p.Removed}
		if i+1 < len(p.ReadySpans) {
			away.To = p.ReadySpans[i+1].From + RouteLag
		}
		if away.Contains(at) && p.Deleted > ready.To && probeTimeout.MatchString(p.LastProbeFailure(ready.To)) {
			return true
		}
	}
	return false
}

// LostPodToTimeout reports whether any of the Service's pods was UnreadyByTimeout.
func (s *ServiceLife) LostPodToTimeout(at time.Duration) bool {
	return slices.ContainsFunc(s.Members, func(pod *PodLife) bool { return pod.UnreadyByTimeout(at) })
}

// KilledWhileStarting reports whether a pod never got Ready, and had a probe kill it meanwhile.
func (p *PodLife) KilledWhileStarting() bool {
	return p.FirstReady() == Never && len(p.Exits) > 0 &&
		slices.ContainsFunc(p.probeFailures, func(f stamped[string]) bool {
			return strings.HasPrefix(f.value, "Liveness probe") || strings.HasPrefix(f.value, "Startup probe")
		})
}
