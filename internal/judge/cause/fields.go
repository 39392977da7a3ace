package cause

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

// These match the fields of a workload that bear on a kind of cause.
var (
	shutdownFields  = regexp.MustCompile(`\.lifecycle\.|GracePeriodSeconds`)
	readinessFields = regexp.MustCompile(`\.(readiness|startup)Probe\.`)
	capacityFields  = regexp.MustCompile(`^spec\.(replicas|strategy|updateStrategy)|\.resources\.`)
	appFields       = regexp.MustCompile(`\.(image|command|args|env|envFrom|resources|livenessProbe)\b`)
)

const mostFieldsQuoted = 3

// addChangedFields quotes what the candidate changes in the workload at fault.
func (e *Explanation) addChangedFields(in *Incident) {
	if e.Fields == nil || in.Pod == nil || in.Pod.Foreign || in.origin != results.OriginCandidate {
		return
	}
	ref := in.refOf(in.Pod)
	object := strings.TrimSuffix(ref.String()+"."+ref.Namespace, ".")
	e.addDifferences(in, func(d results.Difference) bool { return d.Object == object && e.Fields.MatchString(d.Field) })
}

func (e *Explanation) addDifferences(in *Incident, bears func(results.Difference) bool) {
	quoted := 0
	for _, d := range in.timeline.Differences {
		if bears(d) && quoted < mostFieldsQuoted {
			quoted++
			e.addEvidence("The candidate changes %s of %s from %s to %s.", strings.TrimPrefix(d.Field, "spec.template.spec."),
				d.Object, cmp.Or(d.Old, "nothing"), cmp.Or(d.New, "nothing"))
		}
	}
}
