package judge

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

// checkSkews proves from the pods that each planned skew was in place. One that was not has tested nothing.
func (r *record) checkSkews(out *notes) {
	for _, phase := range r.timeline.Phases {
		if phase.Skew == nil || phase.To == Never {
			continue
		}
		proof, err := r.proveSkew(phase)
		if err != nil {
			out.inconclusive("the skew did not hold: %v", err)
			continue
		}
		out.addFinding(results.Finding{
			Check: "skew-held", Severity: results.SeverityInfo, Object: "Release/" + r.timeline.Version(phase.Hop),
			Message: fmt.Sprintf("For %s, %s.", units.Duration(phase.Length()), strings.Join(proof, "; ")),
		})
	}
}

func (r *record) proveSkew(phase timeline.PhaseSpan) (proof []string, err error) {
	for _, group := range phase.Skew.Mixed {
		name := timeline.ShortName(group)
		oldPods, newPods := r.servingThroughout(group, phase)
		if len(oldPods) == 0 || len(newPods) == 0 {
			return nil, fmt.Errorf("%s had %d old and %d new pods Ready throughout", name, len(oldPods), len(newPods))
		}
		proof = append(proof, fmt.Sprintf("%s had old pod %s and new pod %s both Ready", name, oldPods[0], newPods[0]))
	}
	for _, group := range phase.Skew.Old {
		name := timeline.ShortName(group)
		oldPods, _ := r.servingThroughout(group, phase)
		isNew := func(pod *timeline.PodLife) bool {
			return pod.Group == group && pod.Release == phase.Hop && pod.Created < phase.To
		}
		if len(oldPods) == 0 || slices.ContainsFunc(r.timeline.Pods, isNew) {
			return nil, fmt.Errorf("%s did not stay on the old release with a pod Ready", name)
		}
		proof = append(proof, fmt.Sprintf("%s had only old pods, such as %s", name, oldPods[0]))
	}
	if len(phase.Skew.Mixed) > 0 {
		return proof, nil
	}
	moved := r.movedWorkloads(phase)
	if len(moved) == 0 {
		return nil, errors.New("no other workload had moved to the new release")
	}
	return append(proof, strings.Join(moved, ", ")+" had only new pods"), nil
}

// movedWorkloads names those that served a whole phase from new pods alone.
func (r *record) movedWorkloads(phase timeline.PhaseSpan) (names []string) {
	for _, pod := range r.timeline.Pods {
		if oldPods, newPods := r.servingThroughout(pod.Group, phase); len(oldPods) == 0 && len(newPods) > 0 {
			names = append(names, timeline.ShortName(pod.Group))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// servingThroughout names a group's pods that were Ready, and not leaving, for a whole phase.
func (r *record) servingThroughout(group string, phase timeline.PhaseSpan) (oldPods, newPods []string) {
	coversPhase := func(ready timeline.Span) bool { return ready.From <= phase.From && ready.To >= phase.To }
	for _, pod := range r.timeline.Pods {
		switch {
		case pod.Group != group || pod.Deleted < phase.To || !slices.ContainsFunc(pod.ReadySpans, coversPhase):
		case pod.Release == phase.Hop:
			newPods = append(newPods, pod.Name)
		default:
			oldPods = append(oldPods, pod.Name)
		}
	}
	return oldPods, newPods
}
