package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

const (
	web, proxy = "Deployment/web", "Deployment/proxy"
	old, next  = 0, 1
)

var catalogue = map[string]diagnosis{
	"exit-before-deregistration": {results.Transport, cause.ExitBeforeDeregistration, web, old, results.ByConntrack,
		"preStop sleep"},
	"keep-alive-not-drained": {results.Transport, cause.KeepAliveNotDrained, web, old, results.ByConntrack,
		"Connection: close"},
	"in-flight-cut": {results.Transport, cause.InFlightCut, web, old, results.ByConntrack,
		"finish the requests in flight"},
	"killed-at-deadline": {results.Transport, cause.InFlightCut, web, old, results.ByConntrack,
		"terminationGracePeriodSeconds"},
	"blackholed-connection": {results.Transport, cause.BlackholedConnection, web, old, results.ByConntrack,
		"Connection: close"},
	"ready-too-early": {results.Unattributed, cause.ReadyTooEarly, web, next, results.ByConntrack,
		"readiness probe"},
	"no-endpoints":      {results.Transport, cause.NoEndpoints, web, old, results.ByTiming, "RollingUpdate"},
	"backend-disrupted": {results.Platform, cause.BackendDisrupted, web, old, results.ByTiming, "preStop sleep"},
	"capacity-collapse": {results.Unattributed, cause.CapacityCollapse, web, anyRelease, results.ByConntrack,
		"replica count"},
	"version-skew": {results.Unattributed, cause.VersionSkew, proxy, next, results.ByConntrack,
		"one release before"},
	"credential-rotated": {results.Unattributed, cause.CredentialRotated, proxy, anyRelease, results.ByConntrack,
		"lookup"},
	"new-version-broken": {results.Unattributed, cause.NewVersionBroken, web, next, results.ByConntrack,
		"Fix the new release"},
	"late-crash": {results.Transport, cause.LateCrash, web, next, results.ByConntrack, "Fix the crash"},

	"http2-no-goaway": {results.Transport, cause.InFlightCut, web, old, results.ByConntrack, "GOAWAY"},
	"grpc-status": {results.Unattributed, cause.NewVersionBroken, web, next, results.ByConntrack,
		"Fix the new release"},
	"websocket-cut": {results.Transport, cause.InFlightCut, web, old, results.ByConntrack, "close code 1001"},
	"events-cut":    {results.Transport, cause.InFlightCut, web, old, results.ByConntrack, "long-lived response"},

	"migration-not-finished": {results.Unattributed, cause.MigrationNotFinished, web, next, results.ByConntrack,
		"pre-upgrade hook"},
	"session-lost": {results.Unattributed, cause.SessionLost, web, anyRelease, results.ByConntrack, "shared store"},
	"tcp-refused": {results.Transport, cause.ExitBeforeDeregistration, web, old, results.ByConntrack,
		"preStop sleep"},
	"command-fails": {results.Unattributed, cause.NoEndpoints, web, old, results.ByTiming, "RollingUpdate"},
}

// inherited are the defects that lie in how the old pods leave. The others are the candidate's.
var inherited = []string{
	"exit-before-deregistration", "keep-alive-not-drained", "in-flight-cut", "killed-at-deadline",
	"blackholed-connection", "backend-disrupted", "http2-no-goaway", "websocket-cut", "events-cut", "tcp-refused",
}

func hasItsOrigin(defect string, diagnosed check) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		diagnosed(t, outcome)
		want := results.OriginCandidate
		if slices.Contains(inherited, defect) {
			want = results.OriginInherited
		}
		if got := mainIncident(outcome.Result).Origin; got != want {
			t.Errorf("the origin is %s, want %s", got, want)
		}
	}
}

var quickDefects = []string{"exit-before-deregistration", "ready-too-early", "backend-disrupted"}

func TestCatalogue(t *testing.T) {
	testLegs(t, "builtin:catalogue", func(leg string) expectation {
		defect, fixed := strings.CutSuffix(leg, "-fixed")
		want, known := catalogue[defect]
		switch quick := slices.Contains(quickDefects, defect); {
		case !known:
			return expectation{}
		case fixed:
			return expectation{quick: quick, check: passes}
		case defect == "killed-at-deadline":
			return expectation{check: finds(defect, "Pod/web-", "grace period of 4 s", hasItsOrigin(defect, want.check))}
		default:
			return expectation{quick: quick, check: hasItsOrigin(defect, want.check)}
		}
	})
}
