package scenarios

import (
	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/yamllimit"
)

// expandScenario resolves aliases and merge keys. What goes to Helm or to Kubernetes is resolved by Helm's reader.
func expandScenario(root *yaml.Node) (*yaml.Node, []helmvalues.Surprise, error) {
	if err := yamllimit.Check(root); err != nil {
		return nil, nil, err
	}
	var e expander
	expanded, err := e.expand(root, keyPath{})
	return expanded, e.surprises, err
}

type expander struct{ surprises []helmvalues.Surprise }

// keyPath is the last three keys that lead to a node.
type keyPath struct{ grandparent, parent, key string }

func (p keyPath) child(key string) keyPath { return keyPath{p.parent, p.key, key} }

// holdsValues is false for matrix.values, whose keys are names, and for an option that is named "values".
func (p keyPath) holdsValues() bool {
	if p.grandparent == matrixKey && p.parent == "values" {
		return true
	}
	return p.key == "values" && p.parent != matrixKey && p.parent != optionsKey
}

func (p keyPath) holdsPatch() bool {
	return (p.parent == "patch" && p.key == "with") || (p.parent == "probes" && p.key == "update")
}

func (e *expander) expand(node *yaml.Node, path keyPath) (*yaml.Node, error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return e.expand(node.Alias, path)
	case node.Kind == yaml.MappingNode && path.holdsValues():
		e.surprises = append(e.surprises, helmvalues.Surprises(node)...)
		return readByHelm(node)
	case path.holdsPatch():
		return readByHelm(node)
	}
	expanded := *node
	expanded.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		childPath := path
		if node.Kind == yaml.MappingNode && i%2 == 1 && expanded.Content[i-1].Tag != "!!merge" {
			childPath = path.child(expanded.Content[i-1].Value)
		}
		var err error
		expanded.Content[i], err = e.expand(child, childPath)
		if err != nil {
			return nil, err
		}
	}
	if expanded.Kind == yaml.MappingNode {
		return &expanded, flatten(&expanded)
	}
	return &expanded, nil
}

// flatten refuses duplicate keys, and replaces each merge key by the keys that it brings.
func flatten(mapping *yaml.Node) error {
	var own, merged []*yaml.Node
	lines := map[string]int{}
	for key, value := range pairs(mapping) {
		switch first, seen := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return errorAt(key, "a key must be plain text; a value that starts with { needs quotes")
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen:
			return errorAt(key, "%q is already set on line %d", key.Value, first)
		default:
			lines[key.Value] = key.Line
			own = append(own, key, value)
		}
	}
	for _, from := range merged {
		if from.Kind != yaml.MappingNode {
			return errorAt(from, "<< needs keys and values, found %s", describe(from))
		}
		for key, value := range pairs(from) {
			if _, seen := lines[key.Value]; !seen {
				lines[key.Value] = key.Line
				own = append(own, key, value)
			}
		}
	}
	mapping.Content = own
	return nil
}
