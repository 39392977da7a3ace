package scenarios

import (
	"strings"
	"testing"
	"time"
)

func TestTheBaselineAndTheSettleOutlastTheRouteLag(t *testing.T) {
	const base = "to: ./chart\ntargets: [web:80/]\n"
	for text, want := range map[string]time.Duration{
		"cluster: {routeLag: 10s}":                        20 * time.Second,
		"cluster: {routeLag: 10s}\ntiming: {settle: 11s}": 11 * time.Second,
	} {
		legs, err := Load(write(t, t.TempDir(), "s.yaml", base+text), Flags{})
		if err != nil || legs[0].Timing.Settle != want || legs[0].Timing.Baseline != 20*time.Second {
			t.Errorf("%s: got %v, want a baseline of 20s and a settle of %s", text, err, want)
		}
	}
	for text, want := range map[string]string{
		"cluster: {routeLag: 10s}\ntiming: {settle: 10s}": "s.yaml:4: the settle must be longer",
		"cluster: {routeLag: 2m}":                         "up to 1m",
		"cluster: {access: auto}":                         "s.yaml:3: cluster.access is no more: the load now comes",
	} {
		_, err := Load(write(t, t.TempDir(), "s.yaml", base+text), Flags{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
