package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

// checkSkews proves from the pods that each hold held. One that did not has tested nothing.
func (j *judge) checkSkews() {
	for _, phase := range j.Timeline.Phases {
		if phase.Skew == nil || phase.To == Never {
			continue
		}
		if proof, err := j.proveSkew(phase); err != nil {
			j.doubt("the skew did not hold: %v", err)
		} else {
			j.find("skew-held", results.SeverityInfo, "Release/"+j.version(phase.Hop), "", "For %s, %s.", brief(phase.length()), strings.Join(proof, "; "))
		}
	}
}

// serving returns a group's old and new pods that were Ready, and not leaving, for a whole phase.
func (j *judge) serving(group string, phase PhaseSpan) (old, fresh []string) {
	for _, pod := range j.Timeline.Pods {
		throughout := slices.ContainsFunc(pod.ReadySpans, func(ready Span) bool { return ready.From <= phase.From && ready.To >= phase.To })
		switch {
		case pod.Group != group || !throughout || pod.Deleted < phase.To:
		case pod.Release == phase.Hop:
			fresh = append(fresh, pod.Name)
		default:
			old = append(old, pod.Name)
		}
	}
	return old, fresh
}

func (j *judge) proveSkew(phase PhaseSpan) (proof []string, err error) {
	for _, group := range phase.Skew.Mixed {
		old, fresh := j.serving(group, phase)
		if len(old) == 0 || len(fresh) == 0 {
			return nil, fmt.Errorf("%s had %d old and %d new pods Ready throughout", nameOf(group), len(old), len(fresh))
		}
		proof = append(proof, fmt.Sprintf("%s had old pod %s and new pod %s both Ready", nameOf(group), old[0], fresh[0]))
	}
	for _, group := range phase.Skew.Old {
		old, _ := j.serving(group, phase)
		if len(old) == 0 || slices.ContainsFunc(j.Timeline.Pods, func(pod *PodLife) bool {
			return pod.Group == group && pod.Release == phase.Hop && pod.Created < phase.To
		}) {
			return nil, fmt.Errorf("%s did not stay on the old release with a pod Ready", nameOf(group))
		}
		proof = append(proof, fmt.Sprintf("%s had only old pods, such as %s", nameOf(group), old[0]))
	}
	if len(phase.Skew.Mixed) > 0 {
		return proof, nil
	}
	var moved []string
	for _, pod := range j.Timeline.Pods {
		if old, fresh := j.serving(pod.Group, phase); len(old) == 0 && len(fresh) > 0 && !slices.Contains(moved, nameOf(pod.Group)) {
			moved = append(moved, nameOf(pod.Group))
		}
	}
	if len(moved) == 0 {
		return nil, fmt.Errorf("no other workload had moved to the new release")
	}
	slices.Sort(moved)
	return append(proof, strings.Join(moved, ", ")+" had only new pods"), nil
}
