package plan

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/patch"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

const mostDifferences = 200

// structural matches the fields whose values a run records in any case, or that cannot hold text of the user's.
var structural = regexp.MustCompile(`^spec\.(\w+$|strategy|updateStrategy|selector|ports)|` +
	`\.(resources|ports|labels)\b|` +
	`\.(image|port|path|scheme|\w*[sS]econds|\w+Threshold|\w+Policy)$`)

// Changed yields each workload and Service that both the candidate and the release before it have, in that order.
func (p *Plan) Changed() iter.Seq2[*unstructured.Unstructured, *unstructured.Unstructured] {
	return func(yield func(candidate, old *unstructured.Unstructured) bool) {
		earlier := map[string]*unstructured.Unstructured{}
		for _, object := range p.Stops[p.Candidate-1].Rendered {
			earlier[p.NameOf(object.GetKind(), object.GetNamespace(), object.GetName())] = object.Unstructured
		}
		for _, object := range p.Stops[p.Candidate].Rendered {
			old := earlier[p.NameOf(object.GetKind(), object.GetNamespace(), object.GetName())]
			isService := object.GetKind() == "Service" && object.GetAPIVersion() == "v1"
			isWorkload := slices.Contains(rollingKinds, object.GetKind()) && object.GetAPIVersion() == "apps/v1"
			if old != nil && (isService || isWorkload) && !yield(object.Unstructured, old) {
				return
			}
		}
	}
}

func (p *Plan) describeDifferences() (all []results.Difference) {
	for candidate, old := range p.Changed() {
		was, now := patch.LeavesOf(old), patch.LeavesOf(candidate)
		for _, path := range was.Differences(now) {
			// An item that comes or goes has other leaves, which say so.
			if !strings.HasPrefix(path, "spec.") || strings.HasSuffix(path, "].name") || len(all) == mostDifferences {
				continue
			}
			all = append(all, results.Difference{
				Object: p.NameOf(candidate.GetKind(), candidate.GetNamespace(), candidate.GetName()),
				Field:  path, Old: p.shown(path, was[path]), New: p.shown(path, now[path]),
			})
		}
	}
	return all
}

// shown withholds a value as the run directory does Helm's.
func (p *Plan) shown(path string, leaf patch.Leaf) string {
	text := leaf.String()
	if structural.MatchString(path) && !strings.Contains(path, ".annotations.") {
		text, _, _ = strings.Cut(text, "?")
	} else if !redact.IsHarmless(text) {
		return redact.Mask
	}
	return p.Secrets.Text(text)
}
