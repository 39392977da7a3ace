package cause

import (
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// MigrationNotFinished means that new pods failed until a Job ended.
const MigrationNotFinished results.Cause = "migration-not-finished"

type migrationNotFinished struct{}

// Match needs errors that ended with the Job. A pod that is only warming up heals by its own age.
func (migrationNotFinished) Match(f *Failure) (*Diagnosis, bool) {
	if f.pod == nil || !f.isNew(f.pod) || f.isTransport() || f.facts.persists || f.facts.oldPodFailedToo ||
		f.symptom.Count < minPattern {
		return nil, false
	}
	healed := f.seen.Failed.To
	for _, job := range f.timeline.Pods {
		if job.Ended == timeline.Never || job.Created < f.roll.From || job.Created > f.burst.From {
			continue
		}
		// The kubelet reports an exit after the app can have noticed it.
		ended := timeline.Instant(job.Ended).Widened(timeline.ExitLag+f.stream.BurstGap(), timeline.WatchLag)
		if ended.Contains(healed) && ended.Contains(f.burst.To) && f.seen.OK.From > healed-timeline.WatchLag {
			found := f.blame(MigrationNotFinished, f.pod)
			found.Job = job
			return found, true
		}
	}
	return nil, false
}

func (migrationNotFinished) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.timeline.VersionOf(in.Pod)}
	e.addEvidence("It failed every request until %s, and %s ended at %s. That it waited for that is inferred.",
		in.timeline.Clock(in.sent.To), in.Job.Workload(), in.timeline.Clock(in.Job.Ended))
	e.addFix("Run " + in.Job.Workload() + " as a pre-upgrade hook, or keep the new pods unready until it has ended.")
	return e
}

func (migrationNotFinished) excludesFaults(f *Failure, _ Diagnosis) bool { return f.isPodsOwnAnswer() }
