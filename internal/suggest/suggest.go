// Package suggest turns a name that does not exist into a hint about those that do.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Instead names the choice nearest to a wrong one, or lists them all if none is near.
func Instead(wrong string, choices []string) string {
	if len(choices) == 0 {
		return "there are none"
	}
	choices = slices.Compact(slices.Sorted(slices.Values(choices)))
	best, nearest := "", max(1, len(wrong)/3)+2
	for _, choice := range choices {
		edits := distance(strings.ToLower(wrong), strings.ToLower(choice))
		if edits < nearest && edits < len(wrong) {
			best, nearest = choice, edits
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "choose from " + strings.Join(choices, ", ")
}

// distance counts swapped letters as one slip, where Levenshtein counts two.
func distance(a, b string) int {
	edits := levenshtein.ComputeDistance(a, b)
	if edits == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b)))) {
		return 1
	}
	return edits
}
