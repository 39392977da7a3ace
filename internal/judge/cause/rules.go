// Package cause infers why requests failed, and groups them into incidents. Each cause has a file of its own.
package cause

import (
	"fmt"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// rules are tried in order. Those that rest on one connection's fate come before those that rest on a pattern.
var rules = []Rule{
	lateCrash{},
	selectedPodNotServing{},
	serviceChanged{},
	noEndpoints{},
	staleIngressRoute{},
	exitBeforeDeregistration{},
	blackholedConnection{},
	keepAliveNotDrained{},
	inFlightCut{},
	sidecarExitedFirst{},
	credentialRotated{},
	readyTooEarly{},
	capacityCollapse{},
	newVersionBroken{},
	backendDisrupted{},
	backendReadyTooEarly{},
	turnedAwayWhileLeaving{},
	versionSkew{},
}

// podlessRules are for a probe that is tied to no Service, or that passes through parts which no request shows.
var podlessRules = []Rule{
	newWorkBroken{},
}

// Rule recognises one cause and explains it. It may also be a badExitSign, faultExcluder or staleRouteSign.
type Rule interface {
	// Match is called for each failure that no earlier rule has matched, and gets its result from f.blame.
	Match(f *Failure) (*Diagnosis, bool)
	// Explain is called once for each incident that the rule's diagnoses make up.
	Explain(in *Incident) Explanation
}

// Diagnosis is a cause, with the objects that it concerns. Failures with equal diagnoses can share an incident.
type Diagnosis struct {
	Cause results.Cause
	// Pod is the one at fault, and Link says how it is tied to the request.
	Pod           *timeline.PodLife
	Link          string
	Service       *timeline.ServiceLife
	Change        *timeline.ConfigChange
	ServiceChange *timeline.ServiceChange
	Fault         *timeline.FaultLife
}

// Explanation is what a reader is told of an incident.
type Explanation struct {
	Evidence []string
	Fixes    []Fix
	// Release is the chart version at fault, if there is one.
	Release string
	// FixedIn is the candidate's version, if that has put an inherited incident right.
	FixedIn string
	// ExplainsLink is true if the evidence itself says how the pod is tied to the failures.
	ExplainsLink bool
}

// Fix is one change that should keep an incident from happening again.
type Fix struct {
	Text      string
	AppliesTo Side
}

// Side says which release of an upgrade must have a fix for that upgrade to go well.
type Side int

// The sides of an upgrade.
const (
	NewRelease Side = iota
	OldRelease
)

func (e *Explanation) addEvidence(format string, args ...any) {
	e.Evidence = append(e.Evidence, fmt.Sprintf(format, args...))
}

func (e *Explanation) addFix(text string) { e.Fixes = append(e.Fixes, Fix{Text: text}) }

// match is a diagnosis with the rule that can explain it.
type match struct {
	Diagnosis
	rule Rule
	// origin and bySlowness are set once the diagnosis is final.
	origin     results.Origin
	bySlowness bool
}

// diagnose gives a failure its cause. A fault of the plan can take the place of what the rules found.
func diagnose(f *Failure) match {
	if !f.followsUpgrade() {
		return unknown{}.match(f)
	}
	own := firstMatch(f)
	if len(f.timeline.Faults) == 0 {
		return own
	}
	if found, matched := (injectedFault{own}).Match(f); matched {
		return match{Diagnosis: *found, rule: injectedFault{}}
	}
	return own
}

func firstMatch(f *Failure) match {
	candidates := rules
	if f.isPodless() {
		candidates = podlessRules
	}
	for _, rule := range candidates {
		if found, matched := rule.Match(f); matched {
			return match{Diagnosis: *found, rule: rule}
		}
	}
	return unknown{}.match(f)
}
