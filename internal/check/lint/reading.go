package lint

import (
	"regexp"
	"slices"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/scenarios"
)

var valueMisread = describe("value-misread", "Helm reads a value otherwise than it is written.")

var versionKey = regexp.MustCompile(`(?i)(tag|version)$`)

// checkReading covers all of the user's values. Of the chart's own it covers only versions,
// since its templates were written for the way that its other numbers read.
func (c *comparison) checkReading() {
	// An error here is a limit that only the user's files are held to.
	own, _ := scenarios.InspectValues("values.yaml", c.To.Chart.Files()["values.yaml"], c.To.Chart.Helm().Major)
	own = slices.DeleteFunc(own, func(s helmvalues.Surprise) bool { return !versionKey.MatchString(s.Key) })
	for _, s := range slices.Concat(c.Surprises, own) {
		c.find(valueMisread, warns, place{c.valuesObject(), s.Key}, s.Fix, "%s (%s:%d)", s.Message, s.File, s.Line)
	}
}
