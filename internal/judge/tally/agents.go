package tally

import (
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	// maxAgents bounds the memory that a damaged directory can ask for.
	maxAgents = 1000
	// pingInterval is how long a healthy agent stays silent.
	pingInterval = 250 * time.Millisecond
)

// Agent is one agent's share of the streams.
type Agent struct {
	results.Agent
	results.Ledger
	Late int64

	worstLag time.Duration
}

func newAgents(dir *results.Dir) []Agent {
	agents := make([]Agent, min(max(0, dir.Run.Agents), maxAgents))
	for _, e := range dir.Events {
		if e.Agent != nil && e.Agent.Index >= 0 && e.Agent.Index < len(agents) {
			agents[e.Agent.Index].Agent = *e.Agent
		}
	}
	return agents
}

func (a *Agent) count(s *results.Sample) {
	a.Add(s.Class, 1)
	if s.Lag > LateAfter {
		a.Late++
		a.worstLag = max(a.worstLag, s.Lag)
	}
}

// AgentTrouble describes an agent whose own trouble may be why something took longer than a limit.
func (r *Run) AgentTrouble(limit time.Duration) (description string, found bool) {
	for i, a := range r.Agents {
		delay := max(a.worstLag, a.Away-pingInterval)
		if a.Lost != "" || a.Unsent > 0 || FellBehind(a.Late, a.Scheduled) || delay > limit/2 {
			return fmt.Sprintf("agent %d was lost, behind or out of touch in this run", i), true
		}
	}
	return "", false
}
