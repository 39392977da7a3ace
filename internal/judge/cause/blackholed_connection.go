package cause

import (
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// BlackholedConnection means that a connection to a deleted pod went silent, or was reset after the pod had gone.
const BlackholedConnection results.Cause = "blackholed-connection"

type blackholedConnection struct{ badExit }

func (blackholedConnection) Match(f *Failure) (*Diagnosis, bool) {
	pod := f.leavingPod
	if pod == nil || f.isCommand() {
		return nil, false
	}
	switch f.Failure.Kind {
	case results.Timeout, results.Unreachable:
		return f.blame(BlackholedConnection, pod), f.wentSilent(pod)
	case results.Reset:
		// An exit closes its sockets well before it is reported, so a later reset is the node's.
		return f.blame(BlackholedConnection, pod), f.Reused && f.life.To > pod.Stopped()
	}
	return nil, false
}

// wentSilent tells a pod that had dropped off the network from one that was only slow, or waiting on another.
func (f *Failure) wentSilent(pod *timeline.PodLife) bool {
	sent, seen := f.life.From, f.stream.Pods[pod]
	if seen != nil && seen.LastAlive > sent+f.stream.TypicalLatency()+10*atOnce {
		return false
	}
	if sent >= pod.Stopped()-timeline.ExitLag {
		return true
	}
	return sent >= pod.Deleted-timeline.WatchLag &&
		f.departedBackend(timeline.Between(sent, sent+timeline.WatchLag)) == nil
}

func (blackholedConnection) Explain(in *Incident) (e Explanation) {
	e.addEvidence("Requests went on using its connections as it left, and waited for up to %s. "+
		"It seems to have sent no FIN or reset.", units.Duration(in.longestWait))
	e.addExit(in)
	e.addShutdownFix(in, in.drainAdvice()+" The pod's network, and any sidecar, must outlast them.")
	return e
}

func (blackholedConnection) excludesFaults(*Failure, Diagnosis) bool { return true }
