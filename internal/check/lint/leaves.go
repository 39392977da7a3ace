package lint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/midflight-dev/midflight/internal/helmvalues"
)

// leaf is one value that the user set. In its path, an item of a list is written as [0].
type leaf struct {
	path  []string
	value any
}

func pathName(path []string) string { return strings.ReplaceAll(strings.Join(path, "."), ".[", "[") }

// leavesOf lists the leaves in the order of their paths. A list is one leaf, unless it is a list of maps.
func leavesOf(values tree, above []string) (all []leaf) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		path := append(slices.Clip(above), key)
		items := subtrees(values, key)
		switch {
		case len(subtree(values, key)) > 0:
			all = append(all, leavesOf(subtree(values, key), path)...)
		case len(items) > 0 && len(items) == len(list(values, key)):
			for i, item := range items {
				all = append(all, leavesOf(item, append(slices.Clip(path), fmt.Sprintf("[%d]", i)))...)
			}
		default:
			all = append(all, leaf{path, values[key]})
		}
	}
	return all
}

// parentIn returns the map that holds the leaf in some values, or nil.
func (l leaf) parentIn(values tree) tree {
	var node any = values
	for _, key := range l.path[:len(l.path)-1] {
		items, _ := node.([]any)
		index, err := strconv.Atoi(strings.Trim(key, "[]"))
		if err == nil && index >= 0 && index < len(items) {
			node = items[index]
			continue
		}
		parent, _ := node.(tree)
		node = parent[key]
	}
	parent, _ := node.(tree)
	return parent
}

func (l leaf) key() string { return l.path[len(l.path)-1] }

func (l leaf) isSetIn(values tree) bool {
	_, isSet := l.parentIn(values)[l.key()]
	return isSet
}

// variation is a way to find out what a value does.
type variation func(parent tree, key string)

// variations has two, because removing a value that equals the default shows nothing, and neither does altering one
// that a template only compares with the default.
var variations = []variation{
	func(parent tree, key string) { delete(parent, key) },
	func(parent tree, key string) { parent[key] = altered(parent[key]) },
}

func (vary variation) of(values tree, leaves []leaf) tree {
	varied := helmvalues.Merge(values)
	for _, l := range leaves {
		if l.isSetIn(varied) {
			vary(l.parentIn(varied), l.key())
		}
	}
	return varied
}

// altered returns another value of the same type.
func altered(value any) any {
	switch typed := value.(type) {
	case bool:
		return !typed
	case int:
		return typed + 1
	case int64:
		return typed + 1
	case float64:
		return typed + 1
	case string:
		if !wordPattern.MatchString(typed) {
			return typed + "x"
		}
		return wordPattern.ReplaceAllString(typed, "${0}x")
	case []any:
		items := make([]any, len(typed))
		for i, item := range typed {
			items[i] = altered(item)
		}
		return items
	}
	return value
}

// byRole parts leaves into switches that are on, those that are off or empty, and the rest. If they were varied
// together, a switch that went off would hide what the values under it do.
func byRole(leaves []leaf) [3][]leaf {
	var on, off, rest []leaf
	for _, l := range leaves {
		switch shown(l.value) {
		case "true":
			on = append(on, l)
		case "false", "null", `""`, "0", "[]", "{}":
			off = append(off, l)
		default:
			rest = append(rest, l)
		}
	}
	return [3][]leaf{on, off, rest}
}

// commonPath is the longest start that the paths of sorted leaves share.
func commonPath(leaves []leaf) []string {
	first, last := leaves[0].path, leaves[len(leaves)-1].path
	length := 0
	for length < min(len(first), len(last)) && first[length] == last[length] {
		length++
	}
	return first[:length]
}

// halves cuts sorted leaves near the middle, where it parts no key from its children.
func halves(leaves []leaf) ([]leaf, []leaf) {
	depth, middle := len(commonPath(leaves)), len(leaves)/2
	key := leaves[middle].path[depth]
	cut := slices.IndexFunc(leaves, func(l leaf) bool { return l.path[depth] == key })
	if cut == 0 {
		cut = slices.IndexFunc(leaves, func(l leaf) bool { return l.path[depth] != key })
	}
	return leaves[:cut], leaves[cut:]
}
