package judge

import (
	"time"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// rollback measures the automatic rollback, if a breach set one off.
func (r *record) rollback() *results.RollbackResult {
	rolls, breach := r.timeline.Rolls, r.timeline.Breach
	if len(rolls) < 2 || !rolls[len(rolls)-1].Automatic || breach == nil {
		return nil
	}
	undone, back := r.timeline.LastUpgrade(), rolls[len(rolls)-1]
	result := &results.RollbackResult{Reason: breach.Reason, Start: units.Seconds(back.From)}
	firstSign, recovered := r.firstPodTrouble(undone), back.To
	for _, stream := range r.counts.Streams {
		for _, account := range stream.Accounts {
			if account.Hop >= undone.Release {
				result.RequestsLost += account.Failed()
				firstSign = min(firstSign, account.FailedDuring.From)
				recovered = max(recovered, account.FailedDuring.To)
			}
			if stream.NearLoadEnd(account.FailedDuring.To) {
				recovered = Never
			}
		}
	}
	// What shows in no request and no pod, such as a stuck rollout or a lost field, is timed from the hop's start.
	if firstSign > breach.At {
		firstSign = undone.From
	}
	result.DetectSeconds = units.Seconds(breach.At - firstSign)
	if recovered < Never {
		result.RecoverSeconds = new(units.Seconds(recovered - breach.At))
	}
	return result
}

// firstPodTrouble is when a pod first crashed after a roll began, or flapped in the soak, or Never.
func (r *record) firstPodTrouble(roll timeline.RollSpan) time.Duration {
	first := Never
	soak, _ := r.timeline.Soak()
	for _, pod := range r.timeline.Pods {
		for _, exit := range pod.Exits {
			if exit.Crash && exit.At >= max(roll.From, pod.FirstReady()) {
				first = min(first, exit.At)
			}
		}
		if flaps := pod.Flaps(soak); len(flaps) > 0 {
			first = min(first, flaps[0])
		}
	}
	return first
}
