package judge

import (
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// checkOutages fails a Service that had no endpoint, even if that fell between two requests or two syncs of routes.
func (r *record) checkOutages(out *notes) {
	if !r.follows(results.OutagesEdition) {
		return
	}
	for _, stream := range r.targetStreams() {
		all := stream.Route.Service.Unroutable(r.timeline.Tested())
		for _, account := range r.gatedAccounts(stream) {
			outages := slices.DeleteFunc(slices.Clone(all), func(outage timeline.Span) bool {
				return stream.AccountAt(outage.From) != account || r.faultExplains(stream, outage)
			})
			if len(outages) > 0 && !r.budgets.AllowsOutages(stream, account, outages) {
				r.reportOutages(stream.Route.Service, outages, out)
			}
		}
	}
}

// faultExplains reports whether a fault took away a pod on the stream's path, or something that every pod may need.
func (r *record) faultExplains(stream *tally.Stream, outage timeline.Span) bool {
	return slices.ContainsFunc(r.timeline.Faults, func(fault *timeline.FaultLife) bool {
		if fault.Traits.Scope == catalogue.Cluster && fault.Traits.Breaks != catalogue.KubeProxy {
			return fault.InForce(2 * timeline.ExitLag).Contains(outage.From)
		}
		return slices.ContainsFunc(stream.Route.KnownPods(), func(pod *timeline.PodLife) bool {
			reach, hit := fault.Reach(pod)
			return hit && reach.Contains(outage.From)
		})
	})
}

func (r *record) reportOutages(service *timeline.ServiceLife, outages []timeline.Span, out *notes) {
	first := outages[0]
	finding := results.Finding{
		Check: "outage", Severity: results.SeverityError, Object: "Service/" + timeline.ShortName(service.Name),
		Message: fmt.Sprintf("It had no endpoint for %s, %s. Any new connection then can fail.",
			units.Duration(first.Length()), r.timeline.Period(first)),
		Fix: "Keep a pod serving throughout, with a selector that matches the pods of both releases. " +
			"Roll with maxUnavailable: 0 only if two pods can safely run at once.",
	}
	if len(outages) > 1 {
		finding.Message += " That happened " + units.Count(len(outages), "time") + "."
	}
	if slices.ContainsFunc(outages, func(outage timeline.Span) bool { return !service.LostPodToTimeout(outage.From) }) {
		out.addFinding(finding)
		return
	}
	r.addUnlessMachines(finding, timeline.Between(first.From, outages[len(outages)-1].To), out)
}
