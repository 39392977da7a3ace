package judge

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// A request's place among the cluster's events is no surer than its agent's clock.
const maxClockError = 250 * time.Millisecond

// judgeAgents checks each agent as the whole generator is checked, since one could hide among many.
func (r *record) judgeAgents(out *notes) (judged []results.AgentResult) {
	for i, a := range r.counts.Agents {
		if a.Pod == "" {
			continue // The agent never joined, and the run says why.
		}
		switch {
		case a.Lost != "":
			out.inconclusive("agent %d (pod %s) was lost: %s", i, a.Pod, a.Lost)
		case tally.FellBehind(a.Late, a.Scheduled):
			out.inconclusive("agent %d (pod %s) fell behind: %d of its %d requests were over %s late; "+
				"give it more CPU, or add agents", i, a.Pod, a.Late, a.Scheduled, units.Duration(tally.LateAfter))
		case a.ClockError > maxClockError:
			out.inconclusive("agent %d (pod %s): its clock is known only to within %s",
				i, a.Pod, units.Duration(a.ClockError))
		}
		judged = append(judged, results.AgentResult{
			Index: i, Pod: a.Pod, Node: a.Node, Ledger: a.Ledger, Lost: a.Lost, AwaySeconds: units.Seconds(a.Away),
			ClockOffsetMs: units.Millis(a.ClockOffset), ClockErrorMs: units.Millis(a.ClockError),
		})
	}
	return judged
}
