package scenarios

import (
	"fmt"
	"strings"
	"testing"
)

func TestARateIsANumberOrARamp(t *testing.T) {
	stream := func(rate string) string { return "streams: [{target: web:80/, rate: " + rate + "}]\n" }
	probe := func(rate string) string {
		return stream("1") + "probes: [{kind: api-write, manifest: m.yaml, rate: " + rate + "}]\n"
	}
	for text, want := range map[string]string{
		stream("20"):                          "20 a second",
		stream("{from: 10, to: 90}"):          "10 to 90 a second over 2.5s",
		stream("{from: 9, to: 1, over: 10m}"): "9 to 1 a second over 10m0s",
		stream("{from: 10}"):                  "10 to 50 a second over 2.5s",
		probe("{from: 1, to: 4}"):             "1 to 4 a second over 2.5s",

		stream("{from: 10, to: 90}") + "profile: release-candidate": "10 to 90 a second over 30s",
		stream("{from: 10, to: 90}") + "checks: {maxSlowdown: 2}":   "10 to 90 a second over 11s",

		stream("{to: 10, over: 5s}"):             "needs from",
		stream("{from: 0, to: 10}"):              "not a number above 0",
		stream("{from: 200000, to: 10}"):         "over the limit",
		stream("{from: 0.01, to: 10, over: 1h}"): "the baseline would hold no request",
		stream("{form: 1}"):                      `unknown key "form"`,
		probe("{from: 300, to: 4}"):              "a probe's rate is from",
	} {
		legs, err := Load(write(t, t.TempDir(), "s.yaml", "from: a\nto: b\n"+text), Flags{})
		got := fmt.Sprint(err)
		if err == nil {
			got = legs[0].Streams[0].Rate.Pace().String()
			for _, probe := range legs[0].Probes {
				got = probe.Rate.Pace().String()
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
