package cause

import "github.com/midflight-dev/midflight/results"

// unknown is the rule for a failure that no other rule matches.
type unknown struct{}

func (unknown) Match(f *Failure) (*Diagnosis, bool) {
	if f.followsUpgrade() && f.isPodless() {
		return f.blame(results.Unknown, nil), true
	}
	return f.blame(results.Unknown, f.pod), true
}

func (r unknown) match(f *Failure) match {
	found, _ := r.Match(f)
	return match{Diagnosis: *found, rule: r}
}

func (unknown) Explain(in *Incident) (e Explanation) {
	switch {
	case in.timeline.LoadOnly:
		e.addEvidence("No cluster was watched, so there is nothing to tie the failure to.")
	case in.beforeUpgrade:
		e.addEvidence("It failed before the upgrade began.")
	default:
		e.addEvidence("What the cluster did around %s fits none of the known causes.", in.timeline.Clock(in.sent.From))
	}
	if in.Pod == nil {
		return e
	}
	if exit, down := in.Pod.CrashDuring(in.span()); down {
		e.addEvidence("%s", DescribeCrash(in.timeline, in.Pod, exit))
	} else if in.Pod.Deleted <= in.done.To {
		e.addEvidence("The pod that had the connection was terminating, since %s.", in.timeline.Clock(in.Pod.Deleted))
	}
	return e
}

func (unknown) showsStaleRoute(f *Failure, _ Diagnosis) bool { return f.looksMisrouted() }
