package remedy

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/patch"
)

var mentionedValue = regexp.MustCompile(`\.Values((?:\.\w+)+)`)

// valueChanges returns the drafts that each set one value which may reach the goal's fields.
// Names only choose what is worth rendering: the render decides.
func (g *goal) valueChanges(d draft) (drafts []draft) {
	current := helmvalues.Merge(d.chart.Defaults(), d.given, d.values)
	keys := keysOf(current, nil)
	for _, content := range d.chart.Files() {
		for _, match := range mentionedValue.FindAllSubmatch(content, -1) {
			keys = append(keys, strings.Split(string(match[1][1:]), "."))
		}
	}
	slices.SortFunc(keys, slices.Compare)
	leaves := g.changedLeaves()
	for _, key := range slices.CompactFunc(keys, slices.Equal) {
		for _, value := range g.valuesWorthTrying(key[len(key)-1], patch.At(current, key), leaves) {
			for _, step := range slices.Backward(key) {
				value = helmvalues.Values{step: value}
			}
			changed := d
			changed.values = helmvalues.Merge(d.values, value.(helmvalues.Values))
			drafts = append(drafts, changed)
		}
	}
	return drafts
}

// valueToUnset names one of the run's own values without which the chart renders the goal, if there is one.
// No values file can say that: Helm lets a null remove only what the chart's own values have.
func (g *goal) valueToUnset(d draft) string {
	keys, leaves := keysOf(d.given, nil), g.changedLeaves()
	slices.SortFunc(keys, slices.Compare)
	for _, key := range slices.Backward(keys) { // A key is tried before the mapping that holds it.
		above, name := key[:len(key)-1], key[len(key)-1]
		if len(g.valuesWorthTrying(name, patch.At(d.given, key), leaves)) == 0 {
			continue
		}
		without := d
		without.given = helmvalues.Merge(d.given)
		delete(patch.At(without.given, above).(helmvalues.Values), name)
		if left, renders := g.missing(without); renders && len(left) == 0 {
			return strings.Join(key, ".")
		}
	}
	return ""
}

func keysOf(values helmvalues.Values, above []string) (keys [][]string) {
	for name, value := range values {
		key := append(slices.Clip(above), name)
		below, _ := value.(helmvalues.Values)
		keys = slices.Concat(keys, [][]string{key}, keysOf(below, key))
	}
	return keys
}

// valuesWorthTrying gives a value a changed field, or what holds one, if it is named like it or has its value now.
func (g *goal) valuesWorthTrying(name string, current any, leaves []patch.Leaf) (values []any) {
	add := func(value any) {
		if !slices.ContainsFunc(values, func(other any) bool { return reflect.DeepEqual(value, other) }) {
			values = append(values, value)
		}
	}
	_, isMapping := current.(helmvalues.Values)
	for _, leaf := range leaves {
		was := patch.At(g.from.Object, leaf.Steps)
		if !isMapping && was != nil && fmt.Sprint(was) == fmt.Sprint(current) {
			add(leaf.Value)
		}
		for i, step := range leaf.Steps {
			if isNamedLike(name, step) {
				add(leaf.Value)
				add(patch.At(g.to.Object, leaf.Steps[:i+1]))
			}
		}
	}
	return values
}

func isNamedLike(name, step string) bool {
	step, _ = itemName(step)
	isEverywhere := slices.Contains([]string{"spec", "template", "metadata", "containers", "name"}, step)
	return !isEverywhere && strings.Contains(strings.ToLower(name), strings.ToLower(step))
}
