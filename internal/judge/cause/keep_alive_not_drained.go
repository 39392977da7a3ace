package cause

import (
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// KeepAliveNotDrained means that a deleted pod closed a reused connection just as a request went out on it.
const KeepAliveNotDrained results.Cause = "keep-alive-not-drained"

type keepAliveNotDrained struct{ badExit }

func (keepAliveNotDrained) Match(f *Failure) (*Diagnosis, bool) {
	return f.blame(KeepAliveNotDrained, f.leavingPod), f.Reused && f.closedUnread()
}

func (keepAliveNotDrained) Explain(in *Incident) (e Explanation) {
	e.addEvidence("%s after its deletion began, it closed %s with no warning as a request went out.",
		in.sinceDeletion(in.done.From), units.Count(in.count, "kept-alive connection"))
	e.addExit(in)
	e.addShutdownFix(in, in.drainAdvice()+" A longer preStop sleep only delays this.")
	return e
}

func (keepAliveNotDrained) excludesFaults(*Failure, Diagnosis) bool { return true }
