package redact

import (
	"slices"
	"strings"
)

// shortestStub is how much of a secret is masked at the end of a text that was cut short.
const shortestStub = 6

// index finds any of many strings in one pass over a text.
type index struct {
	forms  []string
	sorted bool
	// starts holds the first bytes of each form, which rules out nearly every place in a text.
	starts map[string]bool
}

func (x *index) add(forms ...string) {
	for _, form := range forms {
		if len(form) >= shortestSecret {
			x.forms, x.sorted = append(x.forms, form), false
			x.starts = insert(x.starts, form[:shortestSecret])
		}
	}
}

// find returns the longest form at each place. With cutShort, the start of a form at the end of the text counts too.
func (x *index) find(text string, cutShort bool) (spans []span) {
	if !x.sorted {
		slices.Sort(x.forms)
		x.forms, x.sorted = slices.Compact(x.forms), true
	}
	for at := 0; at+shortestSecret <= len(text) && len(x.forms) > 0; at++ {
		rest := text[at:]
		if !x.starts[rest[:shortestSecret]] {
			continue
		}
		if cutShort && len(rest) >= shortestStub && x.hasFormStartingWith(rest) {
			return append(spans, span{at, len(text)})
		}
		if length := x.longestAtStart(rest); length > 0 {
			spans = append(spans, span{at, at + length})
		}
	}
	return spans
}

func (x *index) hasFormStartingWith(text string) bool {
	i, _ := slices.BinarySearch(x.forms, text)
	return i < len(x.forms) && strings.HasPrefix(x.forms[i], text)
}

// longestAtStart relies on the order: a form that a text starts with is also the start of the form just below the text.
func (x *index) longestAtStart(text string) int {
	for len(text) >= shortestSecret {
		i, isForm := slices.BinarySearch(x.forms, text)
		if isForm {
			return len(text)
		}
		if i == 0 {
			return 0
		}
		below, shared := x.forms[i-1], 0
		for shared < len(below) && below[shared] == text[shared] {
			shared++
		}
		text = text[:shared]
	}
	return 0
}
