package scenarios

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// A leg and an option are both part of a scenario, laid over the rest.
const (
	legsKey    = "legs"
	optionsKey = "options"
)

// These keys are read before the rest, and are no fields of a Leg.
const (
	matrixKey    = "matrix"
	dirKey       = "dir"
	overridesKey = "overrides"
	sourceKey    = "source"
)

const componentsKey = "components"

// addedTo are the lists that an overlay extends. It replaces every other.
var addedTo = []string{"before", "after", "images", "set", "valuesFiles"}

// shortKeys gives the field that a plain value stands for, under the keys of a leg that take one.
var shortKeys = map[string]string{
	"from": Stop{}.shortField(), "to": Stop{}.shortField(), "agents": Agents{}.shortField(),
	"helm": Helm{}.shortField(),
}

// level is where in a scenario a mapping is.
type level int

const (
	atRoot level = iota
	nested
	inValues
)

// overlay returns base with top laid over it, and changes neither.
func overlay(base, top *yaml.Node, where level) *yaml.Node {
	if base.Kind != yaml.MappingNode || top.Kind != yaml.MappingNode {
		return top
	}
	out := *base
	out.Content = slices.Clone(base.Content)
	places := make(map[string]int, len(base.Content)/2)
	for at := 0; at+1 < len(base.Content); at += 2 {
		places[base.Content[at].Value] = at
	}
	for key, value := range pairs(top) {
		at, inBase := places[key.Value]
		if !inBase {
			out.Content = append(out.Content, key, value)
			continue
		}
		under := out.Content[at+1]
		switch {
		case where == inValues || key.Value == "values":
			value = overlay(under, value, inValues)
		case where == atRoot && key.Value == componentsKey && len(under.Content) > 0 && len(value.Content) > 0:
			value = overlayByName(under, value)
		case where == atRoot && shortKeys[key.Value] != "":
			value = overlay(longhand(under, shortKeys[key.Value]), longhand(value, shortKeys[key.Value]), nested)
		case slices.Contains(addedTo, key.Value) && under.Kind != yaml.MappingNode && value.Kind != yaml.MappingNode:
			value = &yaml.Node{Kind: yaml.SequenceNode, Line: value.Line, Content: slices.Concat(items(under), items(value))}
		default:
			value = overlay(under, value, nested)
		}
		out.Content[at], out.Content[at+1] = key, value
	}
	return &out
}

// overlayByName lays each component over the one of the same name, and adds the others.
func overlayByName(base, top *yaml.Node) *yaml.Node {
	if base.Kind != yaml.SequenceNode || top.Kind != yaml.SequenceNode {
		return top
	}
	out := *base
	out.Content = slices.Clone(base.Content)
	for _, item := range top.Content {
		at := slices.IndexFunc(base.Content, func(under *yaml.Node) bool {
			name, other := valueAt(item, "name"), valueAt(under, "name")
			return name != nil && other != nil && name.Value == other.Value
		})
		if at < 0 {
			out.Content = append(out.Content, item)
		} else {
			out.Content[at] = overlay(out.Content[at], item, atRoot)
		}
	}
	return &out
}

func items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.ScalarNode && !isNull(node) {
		return []*yaml.Node{node}
	}
	return node.Content
}

func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// take removes a key from a mapping and returns its value, or nil if it has none.
func take(mapping *yaml.Node, key string) *yaml.Node {
	at := indexOf(mapping, key)
	if at < 0 {
		return nil
	}
	value := mapping.Content[at+1]
	mapping.Content = slices.Concat(mapping.Content[:at], mapping.Content[at+2:])
	if isNull(value) {
		return nil
	}
	return value
}
