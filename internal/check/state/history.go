package state

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// history is the latest writes to each field of an object, as its watch showed them.
type history struct {
	first, latest *unstructured.Unstructured
	writes        map[string][]write
}

// write is one change to a field. An empty value stands for its absence.
type write struct {
	at       time.Duration
	from, to string
	by       author
}

// author describes who made a write. It is certain only if the API server stamped a field manager.
type author struct {
	text    string
	certain bool
}

const writesKept = 16

func (h *history) see(at time.Duration, object *unstructured.Unstructured) {
	before := h.latest
	h.latest = object
	if before == nil {
		h.first, h.writes = object, map[string][]write{}
		return
	}
	// The same version can read differently under another schema, and that is nobody's write.
	if before.GetResourceVersion() == object.GetResourceVersion() || before.GetUID() != object.GetUID() {
		return
	}
	was, now := fieldsOf(before), fieldsOf(object)
	all := maps.Clone(was)
	maps.Copy(all, now)
	for path := range all {
		if was[path] != now[path] {
			kept := h.writes[path]
			kept = kept[max(0, len(kept)-writesKept+1):]
			h.writes[path] = append(kept, write{at, was[path], now[path], writer(before, object)})
		}
	}
}

// writer names the field manager of a write. The API server stamps only a manager that set something, so one that
// merely dropped a field leaves no mark, and then the managers that update the object are the suspects.
func writer(before, after *unstructured.Unstructured) author {
	var stamped, updaters []string
	for _, entry := range after.GetManagedFields() {
		if entry.Subresource != "" {
			continue
		}
		if entry.Operation == metav1.ManagedFieldsOperationUpdate {
			updaters = append(updaters, entry.Manager)
		}
		isUnchanged := func(old metav1.ManagedFieldsEntry) bool {
			sameManager := old.Manager == entry.Manager && old.Operation == entry.Operation && old.Subresource == ""
			return sameManager && old.Time.Equal(entry.Time) && !tookFields(old, entry)
		}
		if !slices.ContainsFunc(before.GetManagedFields(), isUnchanged) {
			stamped = append(stamped, entry.Manager+" ("+string(entry.Operation)+")")
		}
	}
	switch {
	case len(stamped) > 0:
		return author{"field manager " + strings.Join(stamped, " and "), true}
	case len(updaters) > 0:
		return author{text: "a writer that left no mark (those that update it are " + strings.Join(updaters, ", ") + ")"}
	}
	return author{text: "a writer that left no mark"}
}

// tookFields tells two writes within one second apart, since the stamps count whole seconds.
func tookFields(before, after metav1.ManagedFieldsEntry) bool {
	size := func(entry metav1.ManagedFieldsEntry) int {
		text, _ := entry.FieldsV1.MarshalJSON() // It only returns what it holds.
		return len(text)
	}
	return before.FieldsV1 != nil && after.FieldsV1 != nil && !reflect.DeepEqual(before.FieldsV1, after.FieldsV1) &&
		size(after) >= size(before)
}

// lastWriter is who last changed a field, or nothing if no write was seen.
func (h *history) lastWriter(path string) string {
	if writes := h.writes[path]; len(writes) > 0 {
		return writes[len(writes)-1].by.text
	}
	return ""
}

// flapped returns the writers of a field, if in a span it went back to a value that it had had.
func (h *history) flapped(path string, from, to time.Duration) (writers []string) {
	var had, named []string
	returned := false
	for _, w := range h.writes[path] {
		if w.at < from || w.at > to {
			continue
		}
		returned, had = returned || slices.Contains(had, w.to), append(had, w.from)
		writers = append(writers, w.by.text)
		if w.by.certain {
			named = append(named, w.by.text)
		}
	}
	if !returned {
		return nil
	}
	// A write that left no mark is most likely one of those that did, in the same second.
	if len(slices.Compact(slices.Sorted(slices.Values(named)))) > 1 {
		writers = named
	}
	return slices.Compact(slices.Sorted(slices.Values(writers)))
}
