package scenarios

import (
	"strings"
	"testing"
	"time"
)

func TestAProfileGivesWayToWhatIsSet(t *testing.T) {
	for _, c := range []struct {
		text           string
		flags          Flags
		baseline, soak time.Duration
		slowdown       float64
	}{
		{"", Flags{Profile: "release-candidate"}, time.Minute, 15 * time.Minute, 1.5},
		{"profile: release-candidate\nchecks: {maxSlowdown: 3}", Flags{Soak: time.Hour}, time.Minute, time.Hour, 3},
		// A comparison takes as long as its samples need, within a limit.
		{"", Flags{MaxSlowdown: 2}, 22 * time.Second, 22 * time.Second, 2},
		{"rate: 1", Flags{MaxSlowdown: 2}, 2 * time.Minute, 2 * time.Minute, 2},
	} {
		leg := load(t, minimal+c.text, c.flags)[0]
		if leg.Timing.Baseline != c.baseline || leg.Timing.Soak != c.soak || leg.Checks.MaxSlowdown != c.slowdown {
			t.Errorf("%q with %+v: got %+v and %v", c.text, c.flags, leg.Timing, leg.Checks.MaxSlowdown)
		}
	}
}

func TestBadSoaksProbesAndState(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"profile: release", `s.yaml:3: profile cannot be "release"`},
		{"checks: {maxSlowdown: 0.5}", "a ratio above 1"},
		{
			"onBreach: rollback\npath: [upgrade, restart]",
			"s.yaml:3: an automatic rollback undoes the last hop, and that is a restart",
		},
		{"probes: [{kind: api-writes}]", `did you mean "api-write"?`},
		{"probes: [{kind: api-write}]", "needs manifest"},
		{"probes: [{kind: api-write, manifest: m, readBack: /}]", "takes no readBack"},
		{"probes: [{kind: cold-work, manifest: m, target: 'web:80/'}]", "must hold ${{ id }}"},
		{"probes: [{kind: cold-work, manifest: m, target: 'web:80/${{ id }}', maxGap: 2s}]", "further apart than this gap"},
		{"probes: [{name: web/fresh, kind: api-write, manifest: m}]", "give each its own name"},
		{"release: ${{ id }}", `unknown variable "id"`},
		{"state: {objects: [{apply: m, at: skew}]}", "needs a hold"},
		{"state: {expect: [{check: field-chnaged, reason: r}]}", `did you mean "field-changed"?`},
		{"state: {expect: [{check: field-changed}]}", "needs a reason"},
		{"state: {databases: [{name: a, labels: {a: b}}]}", "exactly one of postgres and sqlite"},
		{"state: {databases: [{name: a, labels: {a: b}, postgres: {passwordFrom: hunter2}}]}", "write SECRET/KEY"},
	} {
		_, err := Load(write(t, t.TempDir(), "s.yaml", minimal+c.text), Flags{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.text, err, c.want)
		}
	}
}
