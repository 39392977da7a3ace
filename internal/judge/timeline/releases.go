package timeline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// IsCandidate reports whether the release at an index is the one under test.
func (t *Timeline) IsCandidate(release int) bool {
	return release > 0 && !slices.Contains(t.oldReleases, release)
}

// Restart returns the restart that follows the upgrade on the default path. It is from Never if none began.
func (t *Timeline) Restart() RollSpan {
	for _, roll := range t.Rolls {
		if roll.Affected {
			return roll
		}
	}
	return RollSpan{Span: Instant(Never)}
}

// UpgradeOf returns the roll itself, or for the default path's restart the upgrade that it follows.
func (t *Timeline) UpgradeOf(roll RollSpan) RollSpan {
	if roll.Affected {
		return t.RollAt(roll.From - 1)
	}
	return roll
}

// LastUpgrade returns the roll that an automatic rollback undoes.
func (t *Timeline) LastUpgrade() RollSpan {
	for _, roll := range slices.Backward(t.Rolls) {
		if !roll.Affected && !roll.Automatic {
			return roll
		}
	}
	return RollSpan{}
}

// ReleaseWhenDeleted returns the release whose template a pod ran as it left.
// A hop that leaves a pod in place has the same template for it, and so the pod becomes that hop's.
func (t *Timeline) ReleaseWhenDeleted(pod *PodLife) int {
	return max(pod.Release, t.RollAt(pod.Deleted).Release-1)
}

// Replaced reports whether a pod gave way to one of the roll's. One that an autoscaler or a fault deleted did not.
func (t *Timeline) Replaced(pod *PodLife, roll RollSpan) bool {
	if pod.Batch || pod.Created >= roll.From || !roll.Contains(pod.Deleted) {
		return false
	}
	// A workload that is renamed, or not one that is watched, has its successors in another group.
	workload := t.WorkloadAt(pod.Group, roll.To)
	return slices.ContainsFunc(t.Pods, func(next *PodLife) bool {
		return !next.Batch && next.Release == roll.Release && (next.Group == pod.Group || workload == nil || workload.Gone)
	})
}

// ShowsCandidatesShutdown reports whether a pod was the candidate's, and was replaced in a roll that ended.
func (t *Timeline) ShowsCandidatesShutdown(pod *PodLife) bool {
	roll := t.RollAt(pod.Deleted)
	return roll.To != Never && t.IsCandidate(t.ReleaseWhenDeleted(pod)) && t.Replaced(pod, roll)
}

// CandidatesShutdown returns the first roll that replaced the candidate's pods of a workload.
func (t *Timeline) CandidatesShutdown(group string) (roll RollSpan, found bool) {
	for _, pod := range t.Pods {
		if pod.Group == group && t.ShowsCandidatesShutdown(pod) {
			return t.RollAt(pod.Deleted), true
		}
	}
	return roll, false
}

func (t *Timeline) markInheritedShutdowns() {
	for _, pod := range t.Pods {
		isOld := pod.Deleted != Never && pod.Deleted >= t.UpgradeAt() && !t.IsCandidate(t.ReleaseWhenDeleted(pod))
		pod.InheritedShutdown = isOld && !pod.GraceCut && t.keptRolling(pod) && t.leftInTurn(pod)
	}
}

// keptRolling reports whether a pod's workload stayed in place, with a strategy that replaces pods in turn.
func (t *Timeline) keptRolling(pod *PodLife) bool {
	roll := t.RollAt(pod.Deleted)
	before, during := t.WorkloadAt(pod.Group, roll.From), t.WorkloadAt(pod.Group, pod.Deleted+WatchLag)
	return before == nil || (!during.Gone && during.UID == before.UID && during.Strategy != "Recreate")
}

// leftInTurn reports whether a pod was deleted by its workload's own roll, while another pod served.
func (t *Timeline) leftInTurn(pod *PodLife) bool {
	roll, seenAt := t.RollAt(pod.Deleted), pod.Deleted+WatchLag
	remadeWithin := Span{pod.Deleted - WatchLag, pod.Removed + RouteLag}
	// With no surge, the successor comes only after the pod has gone, so the workload's status must show the roll.
	workload := t.WorkloadAt(pod.Group, pod.Deleted+RouteLag)
	rolling := workload != nil && workload.Updated < workload.Desired
	var succeeded, covered bool
	for _, other := range t.Pods {
		if other == pod || other.Group != pod.Group {
			continue
		}
		// A workload makes a pod from the old template only if something else took one away.
		if other.Release == pod.Release && other.Created > roll.From && remadeWithin.Contains(other.Created) {
			return false
		}
		succeeded = succeeded || (other.Release == roll.Release && (rolling || other.Created <= pod.Deleted+RouteLag))
		covered = covered || other.servesAt(seenAt)
	}
	return succeeded && covered
}

func (p *PodLife) servesAt(at time.Duration) bool {
	return p.Deleted > at && p.ReadyDuring(Instant(at))
}

// Label is a release's version. One that has the first release's number and another chart also gets its digest.
func Label(release, first results.Release) string {
	if release.Version != first.Version || release.Digest == first.Digest {
		return release.Version
	}
	return fmt.Sprintf("%s@%.7s", release.Version, strings.TrimPrefix(release.Digest, "sha256:"))
}
