package harness

import (
	"testing"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func TestWhichVerdictsFailATest(t *testing.T) {
	for _, c := range []struct {
		verdict      results.Verdict
		gates, fails bool
	}{
		{results.Pass, true, false}, {results.Pass, false, false},
		{results.Fail, true, true}, {results.Fail, false, false},
		{results.Inconclusive, true, true}, {results.Inconclusive, false, true},
		{"", false, true},
	} {
		noted := &notedT{}
		passed := noted.Run("", func(t *notedT) { requireVerdict(t, &scenarios.Leg{Gate: c.gates}, c.verdict) })
		if passed == c.fails {
			t.Errorf("%+v: the test failed with %q", c, noted.failures)
		}
	}
}
