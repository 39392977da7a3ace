package redact

import (
	"cmp"
	"slices"
	"strings"
)

// span is the place of a secret in a text.
type span struct{ start, end int }

// replace puts one mask in place of each run of spans that overlap.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	done := 0
	for i, found := range spans {
		if i == 0 || found.start > done {
			masked.WriteString(text[done:found.start])
			masked.WriteString(Mask)
		}
		done = max(done, found.end)
	}
	return masked.String() + text[done:]
}

// longestName is Kubernetes' limit on the name of an object.
const longestName = 253

// withoutNames drops the spans that lie within a name or within a mask. The caller holds the lock.
func (s *Secrets) withoutNames(text string, spans []span) []span {
	return slices.DeleteFunc(spans, func(found span) bool {
		if isInMask(text, found) {
			return true
		}
		// A name may have dots in it, or may be one label of a host name.
		return s.names[widen(text, found, "-")] || s.names[strings.Trim(widen(text, found, "-."), ".")]
	})
}

// isInMask keeps text that is masked twice from changing the second time.
func isInMask(text string, found span) bool {
	from, to := max(0, found.end-len(Mask)), min(len(text), found.start+len(Mask))
	return from < to && strings.Contains(text[from:to], Mask)
}

// widen returns the whole word that a span is in, of lower-case letters, digits and the given marks.
func widen(text string, found span, marks string) string {
	inName := func(c byte) bool {
		return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || strings.IndexByte(marks, c) >= 0
	}
	for found.start > 0 && inName(text[found.start-1]) && found.end-found.start <= longestName {
		found.start--
	}
	for found.end < len(text) && inName(text[found.end]) && found.end-found.start <= longestName {
		found.end++
	}
	return text[found.start:found.end]
}
