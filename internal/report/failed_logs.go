package report

import (
	"slices"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

const mostFailedLogs = 3

// failedLogs quote a pod of each workload that failed before it served, such as a hook's. No incident can name it.
func failedLogs(j *judge.Judgement) (all []fact) {
	if j.Result.Verdict == results.Pass {
		return nil
	}
	logs := timeline.NewLogs(j.Dir)
	var told []string
	for _, pod := range j.Timeline.Pods {
		failed := slices.ContainsFunc(pod.Containers, func(c results.Container) bool {
			return c.Exit != nil && c.Exit.Code != 0
		})
		neverServed := pod.Batch || len(j.Timeline.Phases) == 0 || pod.FirstReady() == timeline.Never
		if !failed || !neverServed || slices.Contains(told, pod.Group) || len(told) == mostFailedLogs {
			continue
		}
		for _, line := range logs.Before(pod, j.Timeline.End) {
			told, all = appendNew(told, pod.Group), append(all, fact{"log", pod.Name + ": " + line})
		}
	}
	return all
}
