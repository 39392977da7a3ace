package judge

import (
	"net/http"
	"testing"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
)

func badGateway(s *results.Sample) {
	s.Class, s.Status = results.Platform, http.StatusBadGateway
	s.Failure = results.Failure{Kind: results.WrongStatus, Component: results.ViaIngress}
}

func TestAControllersErrorsAreAnOldPodsOnlyAroundItsExit(t *testing.T) {
	for _, c := range []struct {
		from, to float64
		edit     func(*results.Sample)
		want     bool
	}{
		{15.5, 17, badGateway, true},
		{16, 17.5, broke(results.Timeout, results.Awaiting, 2), true},
		{12, 14, badGateway, false},
		{15.5, 32, badGateway, false},
	} {
		f := soundRun()
		f.without(func(e results.Event) bool { return e.Access != nil })
		f.add(1, results.Event{Access: &results.Access{Service: "ns/web", Via: results.ViaIngress}})
		f.change(0, 32, on(""))
		f.change(c.from, c.to, c.edit)
		got := f.judge(t).Incidents[0]
		if (got.Cause == cause.ExitBeforeDeregistration && got.Pod == oldPod.Name) != c.want {
			t.Errorf("from %v s to %v s: got %s of %s", c.from, c.to, got.Cause, got.Pod)
		}
	}
}
