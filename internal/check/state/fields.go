package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// fields is an object as its leaves: each path, such as spec.ports[http].port, with its value as JSON.
type fields map[string]string

// fieldsOf leaves out the status, and all metadata but the labels and annotations.
func fieldsOf(object *unstructured.Unstructured) fields {
	out := fields{}
	for key, value := range object.Object {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, key) {
			out.add(key, value)
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", key)
		out.add("metadata."+key, value)
	}
	return out
}

// add takes an empty mapping or list for an absent one, as most programs that write objects do.
func (f fields) add(path string, value any) {
	switch typed := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range typed {
			f.add(path+"."+key, child)
		}
	case []any:
		for i, key := range itemKeys(typed) {
			f.add(path+"["+key+"]", typed[i])
		}
	default:
		text, _ := json.Marshal(value) // It was decoded from JSON.
		f[path] = string(text)
	}
}

// itemKeys are the items' names if each has its own, so that a new order is no change, and otherwise their places.
func itemKeys(list []any) []string {
	names, places := make([]string, len(list)), make([]string, len(list))
	for i, item := range list {
		mapping, _ := item.(map[string]any)
		names[i], _ = mapping["name"].(string)
		places[i] = fmt.Sprint(i)
	}
	if slices.Contains(names, "") || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return places
	}
	return names
}

func (f fields) has(path string) bool {
	_, found := f[path]
	return found
}

func (f fields) paths() []string { return slices.Sorted(maps.Keys(f)) }

// missingFrom lists the paths that another object lacks, but for metadata, which controllers add to freely.
func (f fields) missingFrom(other fields) []string {
	return slices.DeleteFunc(f.paths(), func(path string) bool { return other.has(path) || isMetadata(path) })
}

func isMetadata(path string) bool { return strings.HasPrefix(path, "metadata.") }

// under reports whether a path is a field, or inside it.
func under(path, field string) bool {
	rest, found := strings.CutPrefix(path, field)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
