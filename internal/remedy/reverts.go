package remedy

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/patch"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

const mostReverts = 16

// containerFields may be given their old values. Images are not among them, since that would undo the upgrade.
// Nor are replicas, strategies and volumes, since the old ones may be unsafe for the candidate's data.
var containerFields = []string{
	"args", "command", "lifecycle", "livenessProbe", "readinessProbe", "resources", "startupProbe",
}

// Reverts returns a patch for each field that the candidate changes and could keep as it was.
func Reverts(p *plan.Plan) (all []results.Fix) {
	for candidate, old := range p.Changed() {
		r := reverter{candidate: candidate, old: old}
		if candidate.GetKind() == "Service" {
			r.revert("spec", "ports")
			r.revert("spec", "selector")
		} else {
			r.revertPod()
		}
		ref := results.ObjectRef{Kind: candidate.GetKind(), Name: candidate.GetName()}
		if p.NamespaceOr(candidate.GetNamespace()) != p.Namespace {
			ref.Namespace = candidate.GetNamespace()
		}
		for _, fix := range r.fixes {
			// A patch is written to disk, so it may hold no secret.
			if text := string(fix.Patch); p.Secrets.Text(text) == text && len(all) < mostReverts {
				fix.Object = &ref
				all = append(all, fix)
			}
		}
	}
	return all
}

type reverter struct {
	candidate, old *unstructured.Unstructured
	fixes          []results.Fix
}

func (r *reverter) revertPod() {
	r.revert("spec", "template", "spec", "terminationGracePeriodSeconds")
	containers := []string{"spec", "template", "spec", "containers"}
	for _, name := range r.stepsBelow(containers) {
		container := append(slices.Clip(containers), name)
		if patch.At(r.old.Object, container) == nil || patch.At(r.candidate.Object, container) == nil {
			continue
		}
		for _, field := range containerFields {
			r.revert(slices.Concat(container, []string{field})...)
		}
		for _, variable := range r.stepsBelow(slices.Concat(container, []string{"env"})) {
			r.revert(slices.Concat(container, []string{"env", variable})...)
		}
	}
}

// stepsBelow lists the children that either release has at a place.
func (r *reverter) stepsBelow(steps []string) []string {
	was, _ := patch.Children(patch.At(r.old.Object, steps))
	now, _ := patch.Children(patch.At(r.candidate.Object, steps))
	all := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.Sort(all)
	return slices.Compact(all)
}

func (r *reverter) revert(steps ...string) {
	was, now := patch.At(r.old.Object, steps), patch.At(r.candidate.Object, steps)
	if reflect.DeepEqual(was, now) {
		return
	}
	value := replacement(steps[len(steps)-1], was, now)
	for _, step := range slices.Backward(steps) {
		name, isItem := itemName(step)
		if fields, _ := value.(patch.Tree); isItem {
			fields["name"], value = name, []any{fields}
		} else {
			value = patch.Tree{step: value}
		}
	}
	data, _ := json.Marshal(value) // It came from JSON.
	field := strings.TrimPrefix(strings.ReplaceAll(strings.Join(steps, "."), ".[", "["), "spec.template.spec.")
	r.fixes = append(r.fixes, results.Fix{
		Text: "Keep " + field + " as the old release has it.", Patch: data, AppliesTo: results.NewSide,
	})
}

func itemName(step string) (name string, isItem bool) {
	return strings.Trim(step, "[]"), strings.HasPrefix(step, "[")
}

// replacement is what a strategic merge patch must say for a field to end up as it was, with nothing merged in.
func replacement(step string, was, now any) any {
	_, isItem := itemName(step)
	fields, isMapping := was.(patch.Tree)
	fields = maps.Clone(fields)
	switch list, _ := was.([]any); {
	case isItem && was == nil:
		return patch.Tree{"$patch": "delete"}
	case isItem:
		present, _ := now.(patch.Tree)
		for key := range present {
			if _, wasSet := fields[key]; !wasSet {
				fields[key] = nil
			}
		}
		return fields
	case isMapping && now != nil:
		fields["$patch"] = "replace"
		return fields
	case step == "ports":
		return append(slices.Clone(list), patch.Tree{"$patch": "replace"})
	}
	return was
}
