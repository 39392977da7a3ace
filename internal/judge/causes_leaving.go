package judge

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// The rules for pods that went away.

func crashed(f *failure) (diagnosis, bool) {
	var pods []*PodLife
	if f.broken() {
		pods = f.suspects()
	}
	if f.fromBehind() {
		pods = slices.Concat(pods, f.stream.behind)
	}
	for _, pod := range pods {
		if _, down := pod.crashDuring(f.life); down && pod.Release > 0 && !f.isBystander(pod) {
			return f.blame(results.LateCrash, pod), true
		}
	}
	return diagnosis{}, false
}

func nothingToRouteTo(f *failure) (diagnosis, bool) {
	// With no pod named, a stale "no endpoints" rule can outlast the outage. With one, the outage must be current.
	around := Span{f.life.From, f.life.From + watchLag}
	if f.pod == nil {
		around.From -= routeLag
	} else if f.pod.Deleted > f.life.To+watchLag {
		return diagnosis{}, false
	}
	outage, empty := f.stream.service.outage(around)
	if !empty || !f.neverTaken() {
		return diagnosis{}, false
	}
	found := f.blame(results.NoEndpoints, lastToLeave(f.stream.service, outage.From))
	if found.service = f.stream.service; found.pod != nil {
		found.link = results.ByTiming
	}
	return found, true
}

func lastToLeave(service *ServiceLife, outage time.Duration) *PodLife {
	for _, state := range service.during(Span{outage - 1, outage - 1}) {
		for _, pod := range slices.Backward(service.members) {
			if slices.Contains(state.Ready, pod.Name) && pod.Created <= state.At {
				return pod
			}
		}
	}
	return nil
}

// leftBadly covers the four ways in which the pod that had the connection can fail it by leaving.
func leftBadly(f *failure) (diagnosis, bool) {
	pod := f.leaver()
	if !f.broken() || pod == nil {
		return diagnosis{}, false
	}
	switch kind := f.Failure.Kind; {
	case f.neverTaken():
		return f.blame(results.ExitBeforeDeregistration, pod), true
	case kind == results.Timeout || kind == results.Unreachable:
		return f.blame(results.BlackholedConnection, pod), f.wentSilent(pod)
	case kind == results.Reset && f.Reused && f.life.To > pod.stopped():
		// An exit closes its sockets well before it is reported. This one outlived the pod, until the node disowned it.
		return f.blame(results.BlackholedConnection, pod), true
	case kind != results.EOF && kind != results.Reset && kind != results.Truncated:
		return diagnosis{}, false
	case f.Failure.Stage == results.Awaiting && f.closedUnread(pod) && f.Reused:
		return f.blame(results.KeepAliveNotDrained, pod), true
	case f.Failure.Stage == results.Awaiting && f.closedUnread(pod):
		return f.blame(results.ExitBeforeDeregistration, pod), true
	}
	return f.blame(results.InFlightCut, pod), true
}

// leaver is the deleted pod that had the connection. With no link, it is the one that stopped nearest the failure.
func (f *failure) leaver() (nearest *PodLife) {
	for _, pod := range f.suspects() {
		if pod.Deleted > f.life.To+watchLag {
			continue
		}
		if pod == f.pod {
			return pod
		}
		window := Span{pod.Deleted - watchLag, pod.stopped() + routeLag}
		if f.Reused && f.Failure.Kind == results.Timeout {
			window.To += f.stream.Timeout
		}
		if window.overlaps(f.life) && (nearest == nil || distance(pod.stopped(), f.life.From) < distance(nearest.stopped(), f.life.From)) {
			nearest = pod
		}
	}
	return nearest
}

// wentSilent tells a pod that had dropped off the network from one that was only slow, or waiting on another.
func (f *failure) wentSilent(pod *PodLife) bool {
	if seen := f.stream.pods[pod]; seen != nil && seen.lastTaken > f.life.From+f.stream.typical()+10*atOnce {
		return false
	}
	if f.life.From >= pod.stopped()-exitLag {
		return true
	}
	return f.life.From >= pod.Deleted-watchLag && f.departedDuring(Span{f.life.From, f.life.From + watchLag}) == nil
}

// closedUnread reports whether the connection closed as the request went out, and not while it was being served:
// either at once, or early and by a process that lived on.
func (f *failure) closedUnread(pod *PodLife) bool {
	waited, seen := f.life.length(), f.stream.pods[pod]
	if pod.firstStopped()-2*exitLag > f.life.To {
		// The process lingered. Only a wait that fits the request's usual length says that it was being served.
		typical := f.stream.typical()
		return waited <= atOnce || (waited > 2*typical && waited <= typical+routeLag)
	}
	if f.Failure.Kind == results.Reset && waited <= 4*atOnce {
		return true // the kernel resets a socket that is closed with a request unread
	}
	livedOn := seen != nil && seen.lastTaken > f.life.To
	return waited <= atOnce || (livedOn && waited <= f.stream.typical()+10*atOnce)
}

// stoppedServing is a leaving pod that still accepts new connections, only to turn them away.
func stoppedServing(f *failure) (diagnosis, bool) {
	holds := f.pod != nil && f.pod.Deleted <= f.life.To+watchLag && !f.Reused && f.symptom.staying == 0 && f.Status == http.StatusServiceUnavailable
	return f.blame(results.ExitBeforeDeregistration, f.pod), holds
}

// backendDisrupted goes by how the burst began, since a caller can take long to recover from one lost pod.
func backendDisrupted(f *failure) (diagnosis, bool) {
	if !f.fromBehind() {
		return diagnosis{}, false
	}
	pod := f.departedDuring(f.burst.onset)
	if pod == nil && f.gateway() {
		pod = f.departedDuring(f.life)
	}
	// A plain 500 that also came while nothing was leaving is the application's own.
	if pod == nil || (!f.gateway() && f.burst.To > f.goneUntil(pod)) {
		return diagnosis{}, false
	}
	return f.blame(results.BackendDisrupted, pod), true
}

// departedDuring returns the likeliest of the pods behind that were leaving, or not yet replaced, during a span.
func (f *failure) departedDuring(span Span) (likeliest *PodLife) {
	for _, pod := range f.stream.behind {
		if pod.Deleted == Never || pod.Deleted < f.roll.From || pod.firstReady() == Never || !span.overlaps(Span{f.missedFrom(pod), f.goneUntil(pod)}) {
			continue
		}
		if f.isBystander(pod) {
			continue
		}
		if likeliest == nil || slices.Compare(f.unlikeliness(pod, span), f.unlikeliness(likeliest, span)) < 0 {
			likeliest = pod
		}
	}
	return likeliest
}

// missedFrom is when a departure starts to matter. A preStop hook delays that only if another pod takes the new work.
func (f *failure) missedFrom(pod *PodLife) time.Duration {
	if f.stream.hasStandIn(pod) {
		return pod.departure().From
	}
	return pod.Deleted - watchLag
}

// hasStandIn reports whether another pod of the same workload was Ready, and staying, when a pod was deleted.
func (r *route) hasStandIn(pod *PodLife) bool {
	return slices.ContainsFunc(r.all, func(other *PodLife) bool {
		return other.Group == pod.Group && other.firstReady() <= pod.Deleted+watchLag && other.Deleted > pod.Deleted+watchLag
	})
}

// goneUntil is when a departure stops mattering: once routes have forgotten the pod and its Services have another.
func (f *failure) goneUntil(pod *PodLife) time.Duration {
	until := pod.departure().To
	for _, service := range f.stream.services {
		if outage, empty := service.outage(Span{pod.Deleted, until}); empty && slices.Contains(service.members, pod) {
			until = max(until, outage.To+routeLag)
		}
	}
	return until
}

// unlikeliness ranks pods that left together: by what the error names, then what the stream's responses have
// named, then by nearness in the chain of calls, and last by nearness in time.
func (f *failure) unlikeliness(pod *PodLife, span Span) []int64 {
	unless := func(holds bool) int64 {
		if holds {
			return 0
		}
		return 1
	}
	component := strings.ToLower(f.Failure.Component)
	return []int64{
		unless(pod.IP != "" && strings.Contains(f.Failure.Detail, pod.IP+":")),
		unless(component != "" && strings.Contains(nameOf(pod.Group), component)),
		unless(f.stream.named[pod]),
		int64(f.stream.hops[pod.Group]),
		int64(distance(f.missedFrom(pod), span.From)),
	}
}
