package cause

import (
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// This file has what the causes share that lie in how a deleted pod shut down.

// findLeavingPod returns the deleted pod that had the connection. With no link, it is the one that stopped nearest
// to the failure.
func (f *Failure) findLeavingPod() (nearest *timeline.PodLife) {
	for _, pod := range f.suspects() {
		if pod.Deleted > f.life.To+timeline.WatchLag {
			continue
		}
		if pod == f.pod {
			return pod
		}
		window := timeline.Between(pod.Deleted-timeline.WatchLag, pod.Stopped()+f.timeline.SyncPeriod+routeSlack)
		if f.Reused && f.Failure.Kind == results.Timeout {
			window.To += f.stream.Timeout
		}
		if !window.Overlaps(f.life) {
			continue
		}
		if nearest == nil || distance(pod.Stopped(), f.life.From) < distance(nearest.Stopped(), f.life.From) {
			nearest = pod
		}
	}
	return nearest
}

// closedByLeavingPod reports whether a deleted pod ended the connection.
func (f *Failure) closedByLeavingPod() bool {
	kind := f.Failure.Kind
	return f.leavingPod != nil && (kind == results.EOF || kind == results.Reset || kind == results.Truncated)
}

// closedUnread reports whether a deleted pod closed the connection as the request went out, and not while it was
// serving it: at once, or soon and long after an answer was due, or early and by a process that lived on.
func (f *Failure) closedUnread() bool {
	if !f.closedByLeavingPod() || f.Failure.Stage != results.Awaiting {
		return false
	}
	waited := f.life.Length()
	if waited <= atOnce {
		return true
	}
	// Only a wait that fits the request's usual length says that it was being served.
	typical := f.stream.TypicalLatency()
	overdue := waited > 2*typical
	if lingered := f.leavingPod.FirstStopped()-2*timeline.ExitLag > f.life.To; lingered {
		return overdue && waited <= typical+timeline.RouteLag
	}
	if f.Failure.Kind == results.Reset && waited <= 4*atOnce {
		return true // The kernel resets a socket that is closed with a request unread.
	}
	seen := f.stream.Pods[f.leavingPod]
	livedOn := seen != nil && seen.LastAlive > f.life.To
	return (livedOn || overdue) && waited <= typical+10*atOnce
}

// sinceDeletion is never negative: a deletion can reach the kubelet before it reaches the harness.
func (in *Incident) sinceDeletion(at time.Duration) string {
	return units.Duration(max(0, at-in.Pod.Deleted))
}

// addExit says how the incident's pod ended.
func (e *Explanation) addExit(in *Incident) {
	hook := "no preStop hook"
	if in.Pod.HasPreStop() {
		hook = "a preStop hook"
	}
	if exit, found := in.Pod.LastExit(); found {
		e.addEvidence("It had %s, and had exited with code %d by %s after its deletion.",
			hook, exit.Code, in.sinceDeletion(exit.At))
	} else if in.Pod.Removed != timeline.Never {
		e.addEvidence("It had %s, and was gone %s after its deletion.", hook, in.sinceDeletion(in.Pod.Removed))
	}
}

// addShutdownFix lays the incident to the release whose template the pod ran, which is where the fix has to be.
func (e *Explanation) addShutdownFix(in *Incident, text string) {
	fix, release := results.Fix{Text: text, AppliesTo: results.NewSide}, in.timeline.ReleaseWhenDeleted(in.Pod)
	e.Fields = shutdownFields
	if !in.Pod.Foreign {
		e.Release = in.timeline.Version(release)
	}
	if !in.Pod.Foreign && !in.timeline.IsCandidate(release) {
		fix.AppliesTo = results.BothSides
	}
	e.Fixes = append(e.Fixes, fix)
	isOutOfTurn := in.origin == results.OriginCandidate && !in.timeline.IsCandidate(release) && !in.Pod.InheritedShutdown
	if isOutOfTurn && len(e.Fixes) == 1 {
		e.addEvidence("It did not leave in its turn of a rolling update, so this counts as the candidate's.")
	}
}

// preStopMargin is for the next roll, in which routes may trail by more than they did in this one.
const preStopMargin = 2 * time.Second

// sleepForRoutes outlasts the routes' lag. That can be a whole sync period, even if this run met less.
func (in *Incident) sleepForRoutes() time.Duration {
	return max(in.routeLag, in.timeline.SyncPeriod) + preStopMargin
}

func (in *Incident) preStopSleep() string {
	return fmt.Sprintf("preStop sleep of %d s", wholeSeconds(in.sleepForRoutes()))
}

// lagNote gives the measurement behind preStopSleep.
func (in *Incident) lagNote() string {
	if in.routeLag == 0 {
		return ""
	}
	note := " Routes trailed a deletion by up to " + units.Duration(in.routeLag) + " in this run."
	if in.routeLag+preStopMargin >= in.Pod.Grace {
		note += " Raise terminationGracePeriodSeconds above the sleep."
	}
	return note
}

// closeSignal is how a server tells the stream's clients to stop using a connection.
func (in *Incident) closeSignal() string {
	if in.stream.Protocol == "http2" || in.stream.Protocol == "grpc" {
		return "GOAWAY"
	}
	return "Connection: close"
}

func (in *Incident) drainAdvice() string {
	return "On SIGTERM, answer with " + in.closeSignal() + " and wait for each connection to end before exiting."
}
