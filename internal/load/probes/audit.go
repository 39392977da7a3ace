package probes

import (
	"fmt"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// Audit is what reading the writes back found.
type Audit struct {
	Acknowledged     int
	Lost, Duplicated []string
}

// Findings names the writes that were lost or duplicated, or says that there were none.
func (a Audit) Findings(probe string) []results.Finding {
	var findings []results.Finding
	add := func(check string, ids []string, what, fix string) {
		if len(ids) == 0 {
			return
		}
		findings = append(findings, results.Finding{
			Check: check, Severity: results.SeverityError, Object: "Probe/" + probe, Fix: fix,
			Message: fmt.Sprintf("Of %d that were acknowledged, %s %s. The first: %s.",
				a.Acknowledged, units.Count(len(ids), "write"), what, strings.Join(ids[:min(len(ids), 5)], ", ")),
		})
	}
	add("write-lost", a.Lost, "could not be read back", "Answer only once a write is stored.")
	add("write-duplicated", a.Duplicated, "went out once and came back more often",
		"Make what retries or replays a write idempotent.")
	if len(findings) > 0 {
		return findings
	}
	return []results.Finding{{
		Check: "writes-kept", Severity: results.SeverityInfo, Object: "Probe/" + probe,
		Message: fmt.Sprintf("All %d acknowledged writes were read back, once each.", a.Acknowledged),
	}}
}
