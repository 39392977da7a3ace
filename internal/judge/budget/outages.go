package budget

import (
	"math"
	"slices"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/tally"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// AllowsOutages reports whether an account could lose every request that was due in the outages.
func (c Checker) AllowsOutages(stream *tally.Stream, account *tally.Account, outages []timeline.Span) bool {
	var due float64
	allowances := []results.Allowance{account.Budget.For(results.Transport, cause.NoEndpoints)}
	for _, outage := range outages {
		due += stream.Planned(outage.From, outage.Length())
		allowances = append(allowances, c.allowancesMet(stream, account, outage)...)
	}
	lost := max(1, int64(math.Ceil(due)))
	total := max(lost, c.planned(stream, account))
	return slices.ContainsFunc(allowances, func(allowed results.Allowance) bool { return allowed.Permits(lost, total) })
}

// allowancesMet returns those of the requests that met an outage, since a proxy or a crash gives it another name.
func (c Checker) allowancesMet(
	stream *tally.Stream, account *tally.Account, outage timeline.Span,
) (allowances []results.Allowance) {
	from, to := units.Seconds(outage.From), units.Seconds(outage.To+c.Timeline.SyncPeriod)
	for _, in := range c.Attribution.Incidents {
		// A pod that shuts down badly fails its requests whether or not an outage follows.
		isOutagesOwn := in.Class != results.Transport || in.Cause == cause.LateCrash
		if in.Stream == stream.Name && in.Start <= to && in.End >= from && isOutagesOwn {
			allowances = append(allowances, account.Budget.For(in.Class, in.Cause))
		}
	}
	return allowances
}
