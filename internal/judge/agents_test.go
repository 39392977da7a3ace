package judge

import (
	"fmt"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

func withAgents(count int) *fixture {
	f := soundRun()
	f.run.Agents = count
	for i := range count {
		f.add(2, results.Event{Agent: &results.Agent{Index: i, Pod: fmt.Sprint("agent-", i), ClockError: time.Millisecond}})
	}
	return f
}

func lost(s *results.Sample) {
	s.Class, s.Status, s.Latency, s.Failure = results.Unsent, 0, 0, results.Failure{Kind: results.AgentLost}
}

func TestAgentsChangeNothingButWhoSentWhat(t *testing.T) {
	alone, shared := soundRun(), withAgents(4)
	for _, f := range []*fixture{alone, shared} {
		f.change(2, 32, func(s *results.Sample) { s.Latency = time.Duration(1+s.Seq*s.Seq%97) * time.Millisecond })
		f.change(16, 17, refused, on(oldPod.IP))
	}
	want, got := alone.judge(t), shared.judge(t)
	if got.Verdict != results.Fail ||
		fmt.Sprint(got.Streams[0].Phases, got.Incidents) != fmt.Sprint(want.Streams[0].Phases, want.Incidents) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, agent := range got.Agents {
		if agent.Scheduled != 75 || agent.Transport < 2 || len(got.Agents) != 4 {
			t.Errorf("an agent came to %+v", agent)
		}
	}
}

func TestAnAgentsTroubleIsNeverTheCharts(t *testing.T) {
	for want, spoil := range map[string]func(*fixture){
		"agent 3 (pod agent-3) was lost: killed": func(f *fixture) {
			f.add(31, results.Event{Agent: &results.Agent{Index: 3, Pod: "agent-3", Lost: "killed"}})
		},
		"agent 7 (pod agent-7) fell behind": func(f *fixture) {
			f.change(2, 32, func(s *results.Sample) {
				if s.Seq%30 == 7 {
					s.Lag, s.Latency = at(0.3), at(0.33)
				}
			})
		},
		"clock is known only to within": func(f *fixture) {
			f.add(31, results.Event{Agent: &results.Agent{Index: 3, Pod: "agent-3", ClockError: time.Second}})
		},
		"3 stalls in 220 requests, over the budget of 0, but agent 3 was": func(f *fixture) {
			f.run.Streams[0].Budget.Stalls = &results.Allowance{}
			f.change(20, 20.3, func(s *results.Sample) { s.Latency = at(4) })
			f.add(31, results.Event{Agent: &results.Agent{Index: 3, Pod: "agent-3", Away: at(4)}})
		},
		// Two failures are within 1% of the hop, and not of the little that was sent.
		"could not send 150 requests": func(f *fixture) {
			f.run.Streams[0].Budget.Transport, f.run.Streams[0].MaxGap = results.Allowance{Ratio: 0.01}, 5*time.Second
			f.change(16, 16.2, refused, on(oldPod.IP))
			f.change(17, 32, lost)
		},
	} {
		f := withAgents(30)
		spoil(f)
		if got := f.judge(t); got.Verdict != results.Inconclusive || !says(got.Reasons, want) {
			t.Errorf("it is %s for %q, want inconclusive for %q", got.Verdict, got.Reasons, want)
		}
	}
}
