package judge

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// The rules for what the new release brought.

const (
	// aPattern is the fewest failures from which a rule may infer anything about when they stop.
	aPattern = 3
	// longestWarmUp is how long after Ready a pod can still be said to be starting.
	longestWarmUp = 2 * time.Minute
)

var credentialWords = regexp.MustCompile(`(?i)x509|certificate|unauthori[sz]ed|unauthenticated|authenticat|forbidden|password|credential|signature|token|access denied`)

func credentialRotated(f *failure) (diagnosis, bool) {
	refusal := slices.Contains([]int{401, 403, 407, 495, 496, 525, 526}, f.Status) || f.Failure.Kind == results.TLS ||
		(f.Status >= 400 && credentialWords.MatchString(f.Failure.Detail))
	if !refusal && (f.Status < 400 || f.symptom.count < aPattern) {
		return diagnosis{}, false
	}
	for i := range f.stream.timeline.changes {
		change := &f.stream.timeline.changes[i]
		if !strings.HasPrefix(change.name, "Secret/") || change.at > f.symptom.bursts[0].onset.To+watchLag {
			continue
		}
		uses := func(pod *PodLife) bool {
			return change.reaches(pod.Namespace, pod.Reads) || change.reaches(pod.Namespace, pod.Mounts)
		}
		// A front pod may turn a refusal into any error. That both tiers hold the Secret is then the sign.
		shared := f.stream.traced && slices.ContainsFunc(f.stream.front, uses) && slices.ContainsFunc(f.stream.behind, uses) && !f.backendLeftUndrained()
		if shared || (refusal && slices.ContainsFunc(f.stream.all, uses)) {
			found := f.blame(results.CredentialRotated, f.pod)
			found.change = change
			return found, true
		}
	}
	return diagnosis{}, false
}

func (f *failure) backendLeftUndrained() bool {
	pod := f.departedDuring(f.burst.onset)
	return pod != nil && !pod.hasPreStop() && f.gateway() && f.burst.To <= f.goneUntil(pod)+routeLag
}

// reaches reports whether the change touches any of what a pod uses.
func (c *configChange) reaches(namespace string, uses []string) bool {
	return namespace == c.namespace && slices.ContainsFunc(uses, func(use string) bool {
		key, isKey := strings.CutPrefix(use, c.name+"/")
		return use == c.name || (isKey && slices.Contains(c.keys, key))
	})
}

func readyTooEarly(f *failure) (diagnosis, bool) {
	if f.pod == nil {
		return f.beganWithNewPod(f.stream.front)
	}
	seen := f.stream.pods[f.pod]
	healed := seen.failed.To
	switch {
	case !f.isNew(f.pod) || !seen.failed.holds(f.life.From) || healed-f.pod.firstReady() > longestWarmUp:
		return diagnosis{}, false
	case seen.ok.To <= healed || seen.ok.From < seen.failed.From || f.persists():
		return diagnosis{}, false // it never healed, or it had served before it failed
	case len(f.stream.behind) == 0:
	case seen.ok.From < healed-watchLag || f.oldPodFailedAlike() || (f.gateway() && f.departedDuring(f.burst.onset) != nil):
		return diagnosis{}, false // with pods behind it, only a clean run of failures on new pods points at this one
	case distance(healed, f.lastOldRoute(f.stream.behind)) < routeLag/2+f.stream.interval:
		return diagnosis{}, false // it healed because the old pods behind it left
	}
	return f.blame(results.ReadyTooEarly, f.pod), true
}

func (f *failure) oldPodFailedAlike() bool {
	for pod, seen := range f.stream.pods {
		if !f.isNew(pod) && seen.failed.overlaps(f.burst.Span) {
			return true
		}
	}
	return false
}

// lastOldRoute is when the last old pod among these stopped being offered new connections.
func (f *failure) lastOldRoute(pods []*PodLife) time.Duration {
	last := -Never
	for _, pod := range pods {
		if !f.isNew(pod) && pod.Deleted != Never {
			last = max(last, pod.Deleted+routeLag/4)
		}
	}
	return last
}

func backendReadyTooEarly(f *failure) (diagnosis, bool) {
	if !f.gateway() {
		return diagnosis{}, false
	}
	return f.beganWithNewPod(f.stream.behind)
}

// beganWithNewPod is ready-too-early by timing alone: a passing burst of "not there yet" that began as a pod turned Ready.
func (f *failure) beganWithNewPod(pods []*PodLife) (diagnosis, bool) {
	notThereYet := f.neverTaken() || f.Status == http.StatusNotFound || f.Status == http.StatusBadGateway || f.Status == http.StatusServiceUnavailable
	if !notThereYet || f.persists() || f.burst.count < aPattern || (f.stream.traced && f.pod == nil && f.broken()) {
		return diagnosis{}, false
	}
	var first, latest *PodLife
	for _, pod := range pods {
		if ready := pod.firstReady(); f.isNew(pod) && ready <= f.life.From+watchLag {
			if f.burst.onset.overlaps(Span{ready - watchLag, ready + routeLag}) {
				first = pod
			}
			if first != nil && pod.Group == first.Group {
				latest = pod
			}
		}
	}
	// An error that a pod behind gave, with no pod in front known, could be either's.
	if first == nil || (f.pod == nil && !f.broken() && f.departedDuring(f.burst.onset) != nil) {
		return diagnosis{}, false
	}
	return f.blame(results.ReadyTooEarly, latest), true
}

func capacityCollapsed(f *failure) (diagnosis, bool) {
	overload := f.Failure.Kind == results.Timeout || slices.Contains([]int{429, 503, 504}, f.Status) || (f.persists() && (f.gateway() || f.broken()))
	if !overload || f.symptom.count < aPattern {
		return diagnosis{}, false
	}
	// Errors that come and go with the departures of pods behind are theirs, however few that leaves.
	if f.gateway() && !f.persists() && f.departedDuring(f.burst.onset) != nil && f.departedDuring(Span{f.burst.To, f.burst.To}) != nil {
		return diagnosis{}, false
	}
	for _, service := range f.stream.services {
		before := service.lowest(Span{f.roll.From, f.roll.From})
		short := func(at time.Duration) bool {
			ready := service.lowest(Span{at - routeLag, at + watchLag})
			return ready > 0 && 2*ready <= before
		}
		// Some requests must still be served, or the pods that are left are broken and not just few.
		if short(f.burst.From) && short(f.burst.To) && (f.pod == nil || f.stream.pods[f.pod].ok.To > f.burst.From || f.broken()) {
			found := f.blame(results.CapacityCollapse, f.pod)
			found.service = service
			return found, true
		}
	}
	return diagnosis{}, false
}

// persists reports whether the symptom outlasted the roll and was still there when the load ended.
func (f *failure) persists() bool {
	end, last := f.stream.loadEnd-f.stream.interval, f.symptom.span().To
	if next := f.stream.timeline.nextRoll(f.roll); next != Never {
		end = next
	}
	if f.roll.To == Never {
		return f.symptom.count >= aPattern && last >= end-f.stream.burstGap() && f.symptom.span().length() > routeLag
	}
	return f.symptom.settled >= aPattern && last >= f.roll.To+(end-f.roll.To)/2
}

func newVersionBroken(f *failure) (diagnosis, bool) {
	if !f.persists() {
		return diagnosis{}, false
	}
	// A front pod that served until the old pods behind it had gone is not the broken one.
	seen := f.stream.pods[f.pod]
	if f.pod != nil && f.isNew(f.pod) && !f.oldPodFailedAlike() && (seen.ok == noSpan || seen.ok.To > f.roll.To) {
		return f.blame(results.NewVersionBroken, f.pod), true
	}
	pods := f.stream.behind
	if f.pod == nil {
		pods = f.stream.all
	}
	for _, pod := range pods {
		if f.isNew(pod) && pod.firstReady() <= f.life.To+watchLag {
			return f.blame(results.NewVersionBroken, pod), true
		}
	}
	return f.blame(results.NewVersionBroken, f.pod), f.pod != nil && f.isNew(f.pod)
}

func versionsSkewed(f *failure) (diagnosis, bool) {
	if f.symptom.count < aPattern || f.symptom.staying == 0 || (f.broken() && (f.pod == nil || f.Failure.Kind == results.Timeout)) {
		return diagnosis{}, false
	}
	// Releases that disagree say so at once. A proxy that gave up waiting was short of something else.
	if f.gateway() && f.life.length() > time.Second+2*f.stream.typical() {
		return diagnosis{}, false
	}
	mixed := f.stream.mixed(f.roll)
	// A hook's migration or a changed Service is new before any pod is, and it is the old pods that suffer.
	if f.pod != nil && !f.isNew(f.pod) && mixed.From != Never {
		mixed.From = f.roll.From
	}
	for _, each := range f.symptom.bursts {
		if (each == f.burst || f.stream.timeline.rollAt(each.From) == f.roll) && (!mixed.holds(each.From+watchLag) || !mixed.holds(each.To)) {
			return diagnosis{}, false
		}
	}
	return f.blame(results.VersionSkew, f.pod), true
}

// mixed is the time in which pods of both releases could serve the stream.
func (r *route) mixed(roll RollSpan) Span {
	if span, known := r.mixedIn[roll.Release]; known {
		return span
	}
	span := noSpan
	for _, pod := range r.all {
		if pod.Release == roll.Release {
			span.From = min(span.From, pod.firstReady())
		} else if pod.Deleted != Never {
			span.To = max(span.To, pod.stopped())
		}
	}
	r.mixedIn[roll.Release] = span
	return span
}
