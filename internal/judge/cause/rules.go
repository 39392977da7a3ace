// Package cause infers why requests failed, and groups them into incidents. Each cause has a file of its own.
package cause

import (
	"fmt"
	"regexp"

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
	sessionLost{},
	migrationNotFinished{},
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
	// Job is the pod of one that the pod at fault had to wait for.
	Job *timeline.PodLife
}

// Explanation is what a reader is told of an incident.
type Explanation struct {
	Evidence []string
	// Fixes has the best first.
	Fixes []results.Fix
	// Fields matches those of the workload's spec that bear on the cause. Any that the candidate changes are quoted.
	Fields *regexp.Regexp
	// Release is the chart version at fault, if there is one.
	Release string
	// FixedIn is the candidate's version, if that has put an inherited incident right.
	FixedIn string
	// ExplainsLink is true if the evidence itself says how the pod is tied to the failures.
	ExplainsLink bool
}

func (e *Explanation) addEvidence(format string, args ...any) {
	e.Evidence = append(e.Evidence, fmt.Sprintf(format, args...))
}

func (e *Explanation) addFix(text string) {
	e.Fixes = append(e.Fixes, results.Fix{Text: text, AppliesTo: results.NewSide})
}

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
