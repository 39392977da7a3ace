package cause

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// ReadyTooEarly means that a new pod failed from its first request, and then healed.
const ReadyTooEarly results.Cause = "ready-too-early"

// longestWarmUp is how long after Ready a pod can still be said to be starting.
const longestWarmUp = 2 * time.Minute

type readyTooEarly struct{}

func (readyTooEarly) Match(f *Failure) (*Diagnosis, bool) {
	if f.pod == nil {
		return f.beganWithNewPod(f.route.Front)
	}
	seen := f.seen
	healed := seen.Failed.To
	if !f.isNew(f.pod) || !seen.Failed.Contains(f.life.From) || healed-f.pod.FirstReady() > longestWarmUp {
		return nil, false
	}
	servedAfter, servedBefore := seen.OK.To > healed, seen.OK.From < seen.Failed.From
	if !servedAfter || servedBefore || f.facts.persists || f.backendsMayExplain(seen) {
		return nil, false
	}
	return f.blame(ReadyTooEarly, f.pod), true
}

// backendsMayExplain reports whether a new pod's early failures may have come from the pods behind it.
func (f *Failure) backendsMayExplain(seen *tally.Pod) bool {
	if len(f.route.Behind) == 0 {
		return false
	}
	// Only an unbroken run of failures, on new pods alone, points at the pod itself.
	healed := seen.Failed.To
	servedMeanwhile := seen.OK.From < healed-timeline.WatchLag
	if servedMeanwhile || f.facts.oldPodFailedToo || (f.isGatewayError() && f.beganWithDeparture()) {
		return true
	}
	// The pod may have healed because the old pods behind it stopped being offered new connections.
	lastOldRoute := -timeline.Never
	for _, pod := range f.route.Behind {
		if !f.isNew(pod) && pod.Deleted != timeline.Never {
			lastOldRoute = max(lastOldRoute, pod.Deleted+timeline.RouteLag/4)
		}
	}
	return distance(healed, lastOldRoute) < timeline.RouteLag/2+f.stream.Interval
}

// backendReadyTooEarly is the same cause in a pod behind the front one.
// It is known by timing alone, so it comes later in the list of rules.
type backendReadyTooEarly struct{ readyTooEarly }

func (backendReadyTooEarly) Match(f *Failure) (*Diagnosis, bool) {
	if !f.isGatewayError() {
		return nil, false
	}
	return f.beganWithNewPod(f.route.Behind)
}

var notThereYetStatuses = []int{http.StatusNotFound, http.StatusBadGateway, http.StatusServiceUnavailable}

// beganWithNewPod matches a passing burst of "not there yet" that began as one of the pods turned Ready.
func (f *Failure) beganWithNewPod(pods []*timeline.PodLife) (*Diagnosis, bool) {
	notThereYet := f.neverAccepted() || slices.Contains(notThereYetStatuses, f.Status)
	reachedNoPod := f.route.Traced && f.pod == nil && f.isTransport()
	if !notThereYet || f.facts.persists || f.burst.Count < minPattern || reachedNoPod {
		return nil, false
	}
	pod := f.readyAtOnset(pods)
	// With no pod in front known, an error that began as a pod behind left could be either's.
	if pod == nil || (f.pod == nil && !f.isTransport() && f.beganWithDeparture()) {
		return nil, false
	}
	return f.blame(ReadyTooEarly, pod), true
}

// readyAtOnset finds the workload of which a new pod turned Ready as the burst began, and returns its newest pod.
func (f *Failure) readyAtOnset(pods []*timeline.PodLife) (newest *timeline.PodLife) {
	var first *timeline.PodLife
	for _, pod := range pods {
		ready := pod.FirstReady()
		if !f.isNew(pod) || ready > f.life.From+timeline.WatchLag {
			continue
		}
		if f.burst.Onset.Overlaps(timeline.Between(ready-timeline.WatchLag, ready+timeline.RouteLag)) {
			first = pod
		}
		if first != nil && pod.Group == first.Group {
			newest = pod
		}
	}
	return newest
}

func (readyTooEarly) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.timeline.VersionOf(in.Pod), Fields: readinessFields}
	ready := in.Pod.FirstReady()
	e.addEvidence("It turned Ready at %s and failed requests until %s after that, then healed.",
		in.timeline.Clock(ready), units.Duration(max(0, in.sent.To-ready)))
	if slices.ContainsFunc(in.Pod.Containers, func(c results.Container) bool { return c.ReadinessProbe }) {
		e.addFix("Point the readiness probe at something that succeeds only once the pod can serve.")
	} else {
		e.addEvidence("It has no readiness probe, so it was Ready as soon as it started.")
		e.addFix("Add a readiness probe that succeeds only once the pod can serve.")
	}
	e.addReadinessDelay(in)
	return e
}

// addReadinessDelay waits out the warm-up that was measured, which is all that a chart can do by itself.
func (e *Explanation) addReadinessDelay(in *Incident) {
	probe := probePatch{Delay: wholeSeconds(in.sent.To - in.Pod.Created + preStopMargin)}
	at := slices.IndexFunc(in.Pod.Containers, func(c results.Container) bool { return c.ReadinessProbe && !c.Native })
	if at < 0 {
		at = slices.IndexFunc(in.Pod.Containers, func(c results.Container) bool { return !c.Init && !c.Native })
		service := in.timeline.ServiceAt(in.stream.Service, in.sent.From)
		if at < 0 || service == nil || len(service.Ports) == 0 || !in.stream.Route.InFront(in.Pod) {
			return
		}
		port := service.Ports[0].Target
		if _, err := strconv.Atoi(port); err != nil {
			port = strconv.Quote(port)
		}
		probe.TCP = map[string]json.RawMessage{"port": json.RawMessage(port)}
	}
	e.addFix(fmt.Sprintf("Until the app can say when it is ready, delay its readiness probe by %d s.", probe.Delay))
	var spec workloadPatch
	spec.Template.Spec.Containers = []containerPatch{{Name: in.Pod.Containers[at].Name, Readiness: probe}}
	e.patchLastFix(in, in.Pod, spec)
}

// A fault elsewhere would also have failed the pods that had been serving.
func (readyTooEarly) excludesFaults(f *Failure, d Diagnosis) bool {
	if d.Link == results.ByTiming {
		return false
	}
	for _, seen := range f.stream.Pods {
		if seen.OK.From < f.burst.From && seen.Failed.Overlaps(f.burst.Span) {
			return false
		}
	}
	return true
}

func (r readyTooEarly) showsStaleRoute(f *Failure, d Diagnosis) bool {
	return !r.excludesFaults(f, d) && f.looksMisrouted()
}
