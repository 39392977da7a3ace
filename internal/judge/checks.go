package judge

import (
	"fmt"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// upgradeChecks look for defects that need not fail a request. They run only if an upgrade began.
var upgradeChecks = []func(*record, *notes){
	(*record).checkReplacement,
	(*record).checkSkews,
	(*record).checkOutages,
	(*record).checkLastingStalls,
	(*record).checkSurvivors,
	(*record).checkRestarts,
	(*record).checkFlaps,
	(*record).checkMemory,
	(*record).checkSockets,
	(*record).checkShutdowns,
	(*record).checkRecreation,
	(*record).checkSecrets,
	(*record).checkLeftBehind,
}

func (r *record) runChecks(out *notes) {
	for _, gap := range r.timeline.WatchGaps {
		out.addFinding(results.Finding{
			Check: "watch-gap", Severity: results.SeverityInfo,
			Message: fmt.Sprintf("The watch on %s was broken %s: %s", gap.Watch, r.timeline.Period(gap.Span), gap.Error),
		})
	}
	if len(r.timeline.Rolls) == 0 {
		return
	}
	for _, check := range upgradeChecks {
		check(r, out)
	}
}

// checkSockets keeps a release that closes every socket, however politely, from passing.
func (r *record) checkSockets(out *notes) {
	const minClosed = 3
	for _, stream := range r.counts.Streams {
		if stream.Closed.InBaseline == 0 && stream.Closed.AfterRoll >= minClosed {
			out.addFinding(results.Finding{
				Check: "sockets-closed", Severity: results.SeverityError, Object: "Stream/" + stream.Name,
				Message: fmt.Sprintf("With no pod leaving, the server closed %s that the old release would have kept open.",
					units.Count(stream.Closed.AfterRoll, "WebSocket")),
			})
		}
	}
}

func (r *record) checkRecreation(out *notes) {
	t := r.timeline
	for _, group := range t.Workloads() {
		before, after := t.WorkloadAt(group, t.UpgradeAt()), t.WorkloadAt(group, Never)
		if before != nil && !before.Gone && after.UID != before.UID {
			out.addFinding(results.Finding{
				Check: "workload-recreated", Severity: results.SeverityWarning, Object: before.Name,
				Message: "It was deleted and remade, so its pods went all at once and not by its strategy.",
				Fix:     "Update it in place. A Helm hook is always remade; if it is not one, see what deleted it.",
			})
		}
	}
}

func (r *record) checkSecrets(out *notes) {
	for _, change := range r.timeline.Changes {
		if change.IsSecret() {
			out.addFinding(results.Finding{
				Check: "secret-regenerated", Severity: results.SeverityWarning, Object: change.Name,
				Message: "The upgrade gave new values to " + strings.Join(change.Keys, ", ") + ".",
				Fix:     "Unless that was meant, keep it across upgrades with lookup.",
			})
		}
	}
}
