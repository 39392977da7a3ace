package lint

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// schemaComparison compares the schemas of one version of a CRD.
type schemaComparison struct {
	*comparison
	crd     *object
	version string
}

func (s schemaComparison) at(path string) place { return s.crd.at(s.version + path) }

// isUserField leaves out the status, which the release's own controller writes again.
func isUserField(path string) bool { return !strings.HasPrefix(path+".", ".status.") }

func keepsUnknown(schema tree) bool { return schema["x-kubernetes-preserve-unknown-fields"] == true }

func (s schemaComparison) compare(old, next tree, path string) {
	if was, is := typeOf(old), typeOf(next); was != is && !slices.Contains(widerTypes[was], is) && is != "any" {
		// What was free of type may always have held the one that is now named.
		s.find(crdTypeChanged, failsIf(isUserField(path) && was != "any"), s.at(path),
			"Add a field of the new type, and keep this one.",
			"Its type changes from %s to %s, so stored objects and manifests that use the old type are no longer valid.", was,
			is)
		return
	}
	s.compareDefault(old, next, path)
	s.compareLimits(old, next, path)
	s.compareRequired(old, next, path)
	s.compareProperties(old, next, path)
	if was, is := subtree(old, "items"), subtree(next, "items"); was != nil && is != nil {
		s.compare(was, is, path+"[]")
	}
	switch was, is := subtree(old, "additionalProperties"), subtree(next, "additionalProperties"); {
	case was != nil && is != nil:
		s.compare(was, is, path+".*")
	case (was != nil || keepsUnknown(old)) && is == nil && !takesAnyKey(next) && text(next, "type") == "object":
		s.find(crdFieldRemoved, warns, s.at(path+".*"), "Keep accepting them.",
			"It took any key, and now the API server drops those that the schema does not list.")
	}
}

func takesAnyKey(schema tree) bool {
	return keepsUnknown(schema) || schema["additionalProperties"] == true
}

func (s schemaComparison) compareRequired(old, next tree, path string) {
	before, after := subtree(old, "properties"), subtree(next, "properties")
	for _, name := range list(next, "required") {
		key, _ := name.(string)
		if slices.Contains(list(old, "required"), any(key)) || field(after, key, "default") != nil {
			continue
		}
		if before[key] == nil && !keepsUnknown(old) && old["additionalProperties"] == nil {
			s.find(crdFieldRequired, failsIf(isUserField(path+"."+key)), s.at(path+"."+key),
				"Make it optional, or give it a default.",
				"It is new and required, so what the old release's clients write here is refused.")
		} else {
			s.find(crdFieldRequired, warns, s.at(path+"."+key), "Keep it optional, or give it a default.",
				"It becomes required, so manifests that leave it out are refused.")
		}
	}
}

func (s schemaComparison) compareProperties(old, next tree, path string) {
	before, after := subtree(old, "properties"), subtree(next, "properties")
	isResource := path == "" || next["x-kubernetes-embedded-resource"] == true
	for _, key := range slices.Sorted(maps.Keys(before)) {
		was, is := subtree(before, key), subtree(after, key)
		if is == nil {
			is = subtree(next, "additionalProperties")
		}
		// The API server keeps these whatever the schema says.
		implicit := isResource && slices.Contains([]string{"apiVersion", "kind", "metadata"}, key)
		if is != nil {
			s.compare(was, is, path+"."+key)
		} else if !takesAnyKey(next) && !implicit {
			s.removed(was, path+"."+key)
		}
	}
}

var widerTypes = map[string][]string{"integer": {"number", "int-or-string"}, "string": {"int-or-string"}}

func typeOf(schema tree) string {
	if schema["x-kubernetes-int-or-string"] == true {
		return "int-or-string"
	}
	return cmp.Or(text(schema, "type"), "any")
}

func (s schemaComparison) removed(old tree, path string) {
	noticed := false
	if isUserField(path) {
		name := text(s.crd.Object, "spec", "names", "kind") + path
		noticed = s.checkNotice(s.at(path), text(old, "description"), func(d deprecation) string { return d.Field }, name)
	}
	s.find(crdFieldRemoved, failsIf(isUserField(path) && !noticed), s.at(path),
		"Keep the field in the schema, marked deprecated.",
		"The API server drops this field from stored objects and from every write, "+
			"and a rollback does not bring back what was dropped.")
}

func (s schemaComparison) compareDefault(old, next tree, path string) {
	was, is := old["default"], next["default"]
	const fix = "Say so in the release notes, or leave the default as it was."
	switch {
	case was == nil && is == nil:
	case was == nil:
		// Kubernetes' own types gain empty defaults, which few programs tell from no value.
		s.find(crdDefaultChanged, warnsIf(is != ""), s.at(path), fix,
			"It gains a default of %s, which also applies to stored objects that leave it out.", shown(is))
	case is == nil:
		s.find(crdDefaultChanged, warns, s.at(path), fix,
			"It loses its default of %s, so the same manifest now makes a different object.", shown(was))
	case shown(was) != shown(is):
		s.find(crdDefaultChanged, warns, s.at(path), fix,
			"Its default changes from %s to %s, so the same manifest now makes a different object.", shown(was), shown(is))
	}
}

func number(value any) (float64, bool) {
	whole, isWhole := value.(int64)
	if isWhole {
		return float64(whole), true
	}
	fraction, isFraction := value.(float64)
	return fraction, isFraction
}

var bounds = []string{
	"minimum", "minLength", "minItems", "minProperties", "maximum", "maxLength", "maxItems", "maxProperties",
}

func (s schemaComparison) compareLimits(old, next tree, path string) {
	const fix = "Keep accepting what the old release accepted."
	allowed := list(next, "enum")
	lost := slices.DeleteFunc(slices.Clone(list(old, "enum")), func(was any) bool {
		return slices.ContainsFunc(allowed, func(is any) bool { return shown(is) == shown(was) })
	})
	if len(allowed) > 0 && len(lost) > 0 {
		s.find(crdNarrowed, failsIf(isUserField(path)), s.at(path), fix,
			"Its enum loses %s, so manifests that use that are refused.", shown(lost))
	}
	const listType = "x-kubernetes-list-type"
	if is := text(next, listType); (is == "set" || is == "map") && is != text(old, listType) {
		s.find(crdNarrowed, notes, s.at(path), "", "It no longer takes duplicate items.")
	}
	if added := newLimits(old, next); len(added) > 0 {
		s.find(crdNarrowed, warnsIf(isUserField(path)), s.at(path), fix,
			"It has new limits, which may refuse what was valid: %s.", strings.Join(added, "; "))
	}
}

func isTighter(bound string, old, next tree) bool {
	was, had := number(old[bound])
	is, has := number(next[bound])
	if !strings.HasPrefix(bound, "min") {
		return has && (!had || is < was)
	}
	// A count is never below 0, so only a minimum can be without a bound.
	return has && (is > was || (!had && bound == "minimum"))
}

func newLimits(old, next tree) (added []string) {
	if allowed := list(next, "enum"); len(allowed) > 0 && old["enum"] == nil {
		added = append(added, "enum "+shown(allowed))
	}
	for _, bound := range bounds {
		if isTighter(bound, old, next) {
			added = append(added, bound+" "+shown(next[bound]))
		}
	}
	for _, key := range []string{"pattern", "format", "multipleOf", "exclusiveMinimum", "exclusiveMaximum"} {
		if is := next[key]; is != nil && is != false && is != "int64" && shown(is) != shown(old[key]) {
			added = append(added, key+" "+shown(is))
		}
	}
	if old["nullable"] == true && next["nullable"] != true {
		added = append(added, "no null")
	}
	const validations = "x-kubernetes-validations"
	for _, rule := range subtrees(next, validations) {
		if !slices.ContainsFunc(subtrees(old, validations), func(was tree) bool {
			return text(was, "rule") == text(rule, "rule")
		}) {
			added = append(added, "the rule "+shown(cmp.Or(text(rule, "message"), text(rule, "rule"))))
		}
	}
	return added
}
