package cause

import (
	"regexp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// CredentialRotated means that requests were refused after a Secret that the pods use had changed.
const CredentialRotated results.Cause = "credential-rotated"

var (
	refusalStatuses = []int{401, 403, 407, 495, 496, 525, 526}
	refusalWords    = regexp.MustCompile(`(?i)x509|certificate|unauthori[sz]ed|unauthenticated|authenticat|forbidden|` +
		`password|credential|signature|token|access denied`)
)

type credentialRotated struct{}

func (credentialRotated) Match(f *Failure) (*Diagnosis, bool) {
	isRefusal := slices.Contains(refusalStatuses, f.Status) || f.Failure.Kind == results.TLS ||
		(f.Status >= 400 && refusalWords.MatchString(f.Failure.Detail))
	if !isRefusal && (f.Status < 400 || f.symptom.Count < minPattern) {
		return nil, false
	}
	for i := range f.timeline.Changes {
		change := &f.timeline.Changes[i]
		if !change.IsSecret() || change.At > f.symptom.Bursts[0].Onset.To+timeline.WatchLag {
			continue
		}
		// A front pod may turn a refusal into any error. That both tiers use the Secret is then the sign.
		shared := f.route.Traced && anyUses(f.route.Front, change) && anyUses(f.route.Behind, change)
		if (shared && !f.backendLeftUndrained()) || (isRefusal && anyUses(f.route.All, change)) {
			found := f.blame(CredentialRotated, f.pod)
			found.Change = change
			return found, true
		}
	}
	return nil, false
}

func anyUses(pods []*timeline.PodLife, change *timeline.ConfigChange) bool {
	return slices.ContainsFunc(pods, func(pod *timeline.PodLife) bool {
		return change.ReadBy(pod) || change.MountedBy(pod)
	})
}

func (f *Failure) backendLeftUndrained() bool {
	pod := f.departedBackend(f.burst.Onset)
	return pod != nil && !pod.HasPreStop() && f.isGatewayError() && f.burst.To <= f.missedUntil(pod)+timeline.RouteLag
}

func (credentialRotated) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.newVersion()}
	e.addEvidence("The upgrade changed %s in %s at %s, and this failure began after that. "+
		"Pods on the stream's path use it.",
		strings.Join(in.Change.Keys, ", "), in.Change.Name, in.timeline.Clock(in.Change.At))
	e.addFix("Keep the Secret across upgrades: read it back with lookup, or take an existing one. " +
		"To rotate it, accept both values for a release.")
	return e
}

func (credentialRotated) excludesFaults(*Failure, Diagnosis) bool { return true }
