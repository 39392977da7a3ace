package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// FaultLife is one fault of the plan. Its span is Never if it was not confirmed.
type FaultLife struct {
	results.PlannedFault
	Span
	Victim, Evidence string

	helmError, retryError string
	// undone is when what it broke was seen to work again, which can be seconds after it was lifted.
	undone time.Duration
	// hit holds when it reached each pod.
	hit map[*PodLife]time.Duration
}

func (f *FaultLife) confirmed() bool { return f.From != Never }

// inForce runs until the fault was undone, and for a time after.
func (f *FaultLife) inForce(after time.Duration) Span {
	return Span{f.From, max(f.To, f.undone) + after}
}

func (t *Timeline) addFaults(planned []results.PlannedFault, events []results.Event) {
	for _, fault := range planned {
		t.Faults = append(t.Faults, &FaultLife{PlannedFault: fault, Span: Span{Never, Never}, Evidence: fault.At + " never came", hit: map[*PodLife]time.Duration{}})
	}
	nodes := map[*FaultLife]string{}
	for _, e := range events {
		if e.HelmError != nil {
			t.addHelmError(e.HelmError)
		}
		if e.Fault == nil || e.Fault.Index < 0 || e.Fault.Index >= len(t.Faults) {
			continue
		}
		life := t.Faults[e.Fault.Index]
		switch e.Fault.State {
		case results.FaultConfirmed:
			life.From, life.Victim, life.Evidence, nodes[life] = e.At, e.Fault.Victim, e.Fault.Evidence, e.Fault.Node
		case results.FaultUnconfirmed:
			life.Victim, life.Evidence = e.Fault.Victim, e.Fault.Evidence
		case results.FaultLifted:
			life.To = e.At
		case results.FaultUndone:
			life.undone = e.At
		}
		for _, pod := range t.Pods {
			if slices.Contains(e.Fault.Pods, pod.UID) {
				life.hit[pod] = e.At
			}
		}
	}
	// A node that is down or cut off takes with it any pod that lands on it meanwhile. One that is drained gets none.
	for life, node := range nodes {
		for _, pod := range t.Pods {
			if _, already := life.hit[pod]; !already && node != "" && pod.Node == node && life.holds(pod.Created) {
				life.hit[pod] = pod.Created
			}
		}
	}
}

func (t *Timeline) addHelmError(failed *results.HelmError) {
	switch {
	case failed.Fault < 0 || failed.Fault >= len(t.Faults):
	case failed.Explained:
		t.Faults[failed.Fault].helmError = failed.Message
	default:
		t.Faults[failed.Fault].retryError = failed.Message
	}
}

// healed is when a pod that a fault hit was next Ready, or was gone.
func (f *FaultLife) healed(pod *PodLife) time.Duration {
	if pod.Deleted <= f.To+exitLag || pod.Deleted <= f.hit[pod]+exitLag {
		return max(f.To, pod.Removed)
	}
	healed := f.To
	for i, ready := range pod.ReadySpans {
		// Readiness trails the fault by a few probes, or by the node controller's patience.
		if ready.To >= f.hit[pod] && ready.To <= f.To+2*exitLag {
			if healed = pod.Removed; i+1 < len(pod.ReadySpans) {
				healed = pod.ReadySpans[i+1].From
			}
		}
	}
	return max(f.To, healed)
}

// reach is the time in which a fault can have failed requests through a pod.
func (f *FaultLife) reach(pod *PodLife) (Span, bool) {
	from, hit := f.hit[pod]
	if !hit {
		return Span{}, false
	}
	return Span{from, min(Never, max(f.healed(pod), f.undone)) + routeLag}, true
}

// faultCrashed reports whether a fault explains an exit: the first of each container that it hit,
// or that of a controller which lost the API server.
func (t *Timeline) faultCrashed(pod *PodLife, exit ContainerExit) bool {
	return slices.ContainsFunc(t.Faults, func(f *FaultLife) bool {
		from, hit := f.hit[pod]
		if f.Kind == "apiserver-outage" {
			from, hit = f.From, f.confirmed()
		}
		first := slices.IndexFunc(pod.Exits, func(e ContainerExit) bool { return e.Container == exit.Container && e.At >= from })
		return hit && first >= 0 && pod.Exits[first] == exit && exit.At <= f.To+longestRestart
	})
}

// longestRestart is how long after a fault is lifted its exits can take to be reported, as by a node that must boot.
const longestRestart = 30 * time.Second

func (j *judge) judgeFaults(attributed *attribution) {
	for _, f := range j.Timeline.Faults {
		cost := attributed.costs[f]
		out := results.FaultResult{
			Kind: f.Kind, At: f.At, Confirmed: f.confirmed(), Victim: f.Victim, Evidence: f.Evidence,
			Failures: cost.failures, Breaches: []string{}, HelmError: f.helmError, RetryError: f.retryError,
		}
		if !f.confirmed() {
			j.doubt("the fault %s@%s was not confirmed: %s", f.Kind, f.At, f.Evidence)
			j.Result.Faults = append(j.Result.Faults, out)
			continue
		}
		out.Start, out.End = seconds(f.From), seconds(min(f.To, j.Timeline.End))
		var sent int64
		for _, t := range j.tallies {
			for key, account := range t.accounts {
				if key.hop == f.Hop {
					sent += account.Scheduled
				}
			}
		}
		if !f.Failures.Permits(cost.failures, sent) {
			out.Breaches = append(out.Breaches,
				fmt.Sprintf("it failed %s, over its budget of %s", plural(cost.failures, "request"), f.Failures))
		}
		j.judgeRecovery(f, cost, &out)
		j.Result.Faults = append(j.Result.Faults, out)
	}
}

func (j *judge) judgeRecovery(f *FaultLife, cost faultCost, out *results.FaultResult) {
	recovered := max(f.To, cost.lastFailure)
	for pod := range f.hit {
		if !pod.Batch {
			recovered = max(recovered, f.healed(pod))
		}
	}
	watched := min(j.Timeline.LoadEnd, j.Timeline.End) - f.To
	switch {
	case recovered < Never && !cost.lasting:
		out.RecoverySeconds = new(seconds(recovered - f.To))
		if recovered-f.To > f.Recovery {
			out.Breaches = append(out.Breaches, fmt.Sprintf("recovery took %s, over its budget of %s", brief(recovered-f.To), brief(f.Recovery)))
		}
	case watched >= f.Recovery:
		out.Breaches = append(out.Breaches, fmt.Sprintf("there was no recovery within its budget of %s", brief(f.Recovery)))
	default:
		j.doubt("the load ended before there was a recovery from %s@%s", f.Kind, f.At)
	}
}
