package judge

import (
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// agentTally is one agent's share of the streams.
type agentTally struct {
	about results.Agent
	results.Ledger
	late     int64
	worstLag time.Duration
}

// mostAgents bounds what a damaged directory can make us hold.
const mostAgents = 1000

// A request's place among the cluster's events is no surer than its agent's clock.
const worstClockError = 250 * time.Millisecond

// usualSilence is the time between an agent's pings.
const usualSilence = 250 * time.Millisecond

// unsteady names an agent whose own trouble may be why something took longer than a limit, if there is one.
func (j *judge) unsteady(limit time.Duration) string {
	for i, a := range j.agents {
		if a.about.Lost != "" || a.Unsent > 0 || fellBehind(a.late, a.Scheduled) || max(a.worstLag, a.about.Away-usualSilence) > limit/2 {
			return fmt.Sprintf("agent %d was lost, behind or out of touch in this run", i)
		}
	}
	return ""
}

// timed gives a breach of a limit on time, unless an agent may be to blame. It is then a doubt.
func (j *judge) timed(t *tally, limit time.Duration, breach string) []string {
	if breach == "" {
		return nil
	}
	excuse := j.unsteady(limit)
	if excuse == "" {
		return []string{breach}
	}
	j.doubt("%s: %s, but %s", t.Name, breach, excuse)
	return nil
}

func (j *judge) readAgents() {
	j.agents = make([]agentTally, min(max(0, j.Dir.Run.Agents), mostAgents))
	for _, e := range j.Dir.Events {
		if e.Agent != nil && e.Agent.Index >= 0 && e.Agent.Index < len(j.agents) {
			j.agents[e.Agent.Index].about = *e.Agent
		}
	}
}

func (j *judge) countForAgent(s *results.Sample) {
	a := &j.agents[s.Seq%uint64(len(j.agents))]
	if a.Add(s.Class, 1); s.Lag > lateAfter {
		a.late, a.worstLag = a.late+1, max(a.worstLag, s.Lag)
	}
}

// judgeAgents holds each to what the generator as a whole is held to, since among many one could hide.
func (j *judge) judgeAgents() {
	for i, a := range j.agents {
		if a.about.Pod == "" {
			continue // it never joined, and the run says why
		}
		switch {
		case a.about.Lost != "":
			j.doubt("agent %d (pod %s) was lost: %s", i, a.about.Pod, a.about.Lost)
		case fellBehind(a.late, a.Scheduled):
			j.doubt("agent %d (pod %s) fell behind: %d of its %d requests were over %s late; give it more CPU, or add agents", i, a.about.Pod, a.late, a.Scheduled, brief(lateAfter))
		case a.about.ClockError > worstClockError:
			j.doubt("agent %d (pod %s): its clock is known only to within %s", i, a.about.Pod, brief(a.about.ClockError))
		}
		j.Result.Agents = append(j.Result.Agents, results.AgentResult{
			Index: i, Pod: a.about.Pod, Node: a.about.Node, Ledger: a.Ledger, Lost: a.about.Lost, AwaySeconds: seconds(a.about.Away),
			ClockOffsetMs: millis(a.about.ClockOffset), ClockErrorMs: millis(a.about.ClockError),
		})
	}
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1e3 }

// mayHaveGoneWell reports whether a request is unsent for a reason that has nothing to do with the target.
// Such a one still counts towards what a budget's ratio is of.
func mayHaveGoneWell(s *results.Sample) bool {
	kind := s.Failure.Kind
	return kind == results.AgentLost || kind == results.AgentCutOff || kind == results.TooLate || kind == results.Frozen
}
