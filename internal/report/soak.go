package report

import (
	"fmt"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

func soakText(soak *results.SoakResult) string {
	switch {
	case soak == nil:
		return ""
	case soak.WatchedSeconds >= soak.PlannedSeconds:
		return fmt.Sprintf("watched for %s after the rollout", secondsText(soak.WatchedSeconds))
	}
	return fmt.Sprintf("stopped after %s of %s", secondsText(soak.WatchedSeconds), secondsText(soak.PlannedSeconds))
}

func rollbackText(r *results.Result) string {
	back := r.Rollback
	if back == nil {
		return ""
	}
	recovery := "no recovery was seen"
	if back.RecoverSeconds != nil {
		recovery = "recovered " + secondsText(*back.RecoverSeconds) + " later"
	}
	return fmt.Sprintf("automatic, at %s: detected in %s; %s; %s lost",
		clock(r, back.Start), secondsText(back.DetectSeconds), recovery, plural(back.RequestsLost, "request"))
}

func slowdownText(stream results.StreamResult) string {
	var parts []string
	for _, each := range stream.Slowdowns {
		parts = append(parts, fmt.Sprintf("p%d %s → %s", each.Percentile, millis(each.BeforeMs), millis(each.AfterMs)))
	}
	return when(len(parts) > 0, stream.Name+": "+strings.Join(parts, ", "))
}

func probeText(stream results.StreamResult) string {
	if stream.Probe != results.ColdWork || stream.Sent() == 0 {
		return ""
	}
	return fmt.Sprintf("%s: the slowest took %s, and the longest gap was %s",
		stream.Name, worst(stream.Phases, slowest), secondsText(stream.LongestGapSeconds))
}
