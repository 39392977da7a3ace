package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/results"
)

// unwritten reports whether the object's content was left alone between two sightings.
func unwritten(before, after *unstructured.Unstructured) bool {
	if before.GetGeneration() > 0 {
		return before.GetGeneration() == after.GetGeneration()
	}
	return before.GetResourceVersion() == after.GetResourceVersion()
}

func (r *report) checkDefaultsOnRead() {
	if !unwritten(r.previous.object, r.now.object) {
		return
	}
	for _, path := range r.fields.missingFrom(fieldsOf(r.previous.object)) {
		if r.original.has(path) {
			continue
		}
		value := r.fields[path]
		r.find("default-appeared", results.SeverityWarning, path, "",
			"It was stored without this field, and under %s reads %s.", r.Release, r.show(path, value))
		// Such values turn up in a new template for many other reasons.
		if slices.Contains([]string{"true", "false", "0", "1", `""`}, value) {
			continue
		}
		for _, setting := range slices.Sorted(maps.Keys(r.now.templates)) {
			_, had := r.previous.templates[setting]
			isDefault := strings.Trim(r.now.templates[setting], `"`) == strings.Trim(value, `"`)
			if isDefault && !had && len(r.previous.templates) > 0 {
				where, _, _ := strings.Cut(setting, "=")
				r.find("default-rolls-pods", results.SeverityError, path,
					"Default the field only when an object is created, or treat its absence as the old release did.",
					"Its new default of %s reached %s in the template of its pods, which replaces them.", r.show(path, value), where)
				break
			}
		}
	}
}

// expected is what the object's manifest gets under this release: from admission, and from the controller.
func (r *report) expected() fields {
	expected := fields{}
	if r.sibling != nil && r.sibling.previous.object != nil && !r.sibling.ended {
		expected = fieldsOf(r.sibling.previous.object)
		// The items of a list may be named after their object, or at random.
		maps.DeleteFunc(expected, func(path, _ string) bool {
			return strings.Contains(path, "[") || fieldsOf(r.sibling.manifest).has(path)
		})
	}
	maps.Copy(expected, r.now.recreated)
	return expected
}

func (r *report) missingDefaults(expected fields) []string {
	return slices.DeleteFunc(expected.missingFrom(r.fields), func(path string) bool {
		return r.original.has(path) || slices.Contains(r.oldGaps, path) || r.gatedOff(path)
	})
}

// mayBeRepaired reports whether a controller, perhaps still waiting for its lease, could yet put the object right.
func (s *subject) mayBeRepaired(c Checkpoint, now sighting) bool {
	r := &report{subject: s, Checkpoint: c, now: now, fields: fieldsOf(now.object)}
	if now.unmet != "" || c.First {
		return now.unmet != ""
	}
	dropped := func(path string) bool { return !s.absent[path] && !r.gatedOff(path) && now.recreated.has(path) }
	return slices.ContainsFunc(r.fields.paths(), r.gatedOff) ||
		slices.ContainsFunc(s.original.missingFrom(r.fields), dropped) ||
		(!c.Rollback && len(r.missingDefaults(r.expected())) > 0)
}

func (r *report) checkDefaulting() {
	if r.now.refusal != "" && r.first.refusal == "" {
		r.find("object-rejected", results.SeverityError, "", "Validate only what a write changes.",
			"%s refuses what was stored before it: %s", r.Release, r.credentials().Text(r.now.refusal))
	}
	expected := r.expected()
	for _, path := range r.missingDefaults(expected) {
		r.find("default-missing", results.SeverityError, path,
			"Default it in the CRD's schema, or have the controller fill it in.",
			"The same manifest gets %s under %s, and this older object has nothing.", r.show(path, expected[path]), r.Release)
	}
	once, twice := r.now.passes[0], r.now.passes[1]
	all := fields{}
	maps.Copy(all, once)
	maps.Copy(all, twice)
	for _, path := range all.paths() {
		if twice != nil && once[path] != twice[path] && !isMetadata(path) {
			r.find("default-unstable", results.SeverityError, path, "Set a default only where the field is absent.",
				"Under %s one pass of defaulting gives %s, and a second %s.", r.Release, r.show(path, once[path]),
				r.show(path, twice[path]))
		}
	}
}

// explicitKept notes the objects that had set a zero value in a field with a new default, and still have it.
func explicitKept(subjects []*subject, findings []results.Finding) (kept []results.Finding) {
	for _, f := range findings {
		for _, s := range subjects {
			value := s.original[f.Field]
			if f.Check == "default-appeared" && !s.ended && strings.HasPrefix(f.Object, s.kind+"/") &&
				slices.Contains([]string{"0", "false", `""`}, value) && fieldsOf(s.previous.object)[f.Field] == value {
				kept = append(kept, results.Finding{
					Check: "explicit-value-kept", Severity: results.SeverityInfo, Object: s.kind + "/" + s.name, Field: f.Field,
					Message: fmt.Sprintf("Its explicit %s is kept, and does not give way to the new default.", value),
				})
			}
		}
	}
	return kept
}
