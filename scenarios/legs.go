package scenarios

import (
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/suggest"
)

type legNode struct {
	name string
	base string // the name before the matrix added to it
	root *yaml.Node
	// surprises are those of the whole file.
	surprises []helmvalues.Surprise
}

// legOverlays returns the whole YAML of each chosen leg: the scenario, then the leg, then the chosen options,
// then its cell of the matrix.
func legOverlays(text []byte, flags Flags) ([]legNode, error) {
	root, surprises, err := parseScenario(text)
	if err != nil {
		return nil, err
	}
	options, err := chosenOptions(take(root, optionsKey), flags.With)
	if err != nil {
		return nil, err
	}
	legs, err := namedLegs(take(root, legsKey))
	if err != nil {
		return nil, err
	}
	for i, leg := range legs {
		legs[i].root = overlay(root, leg.root, atRoot)
		for _, option := range options {
			legs[i].root = overlay(legs[i].root, option, atRoot)
		}
	}
	legs, err = multiply(legs, flags)
	if err != nil {
		return nil, err
	}
	for i := range legs {
		legs[i].surprises = surprises
	}
	return chosenLegs(legs, flags.Legs)
}

func chosenOptions(node *yaml.Node, names []string) ([]*yaml.Node, error) {
	all := map[string]*yaml.Node{}
	if node != nil {
		if err := needMapping(node, optionsKey); err != nil {
			return nil, err
		}
		for key, option := range pairs(node) {
			if err := needMapping(option, "option "+key.Value); err != nil {
				return nil, err
			}
			all[key.Value] = option
		}
	}
	var chosen []*yaml.Node
	for _, name := range names {
		if all[name] == nil {
			return nil, fmt.Errorf("there is no option %q; %s", name, suggest.Instead(name, slices.Collect(maps.Keys(all))))
		}
		chosen = append(chosen, all[name])
	}
	return chosen, nil
}

func namedLegs(node *yaml.Node) ([]legNode, error) {
	if node == nil {
		return []legNode{{root: mappingNode()}}, nil
	}
	if node.Kind != yaml.SequenceNode || len(node.Content) == 0 {
		return nil, errorAt(node, "legs needs a list of at least one leg")
	}
	var legs []legNode
	var names []string
	for _, item := range node.Content {
		if err := needMapping(item, "a leg"); err != nil {
			return nil, err
		}
		name := take(item, "name")
		if name == nil || !plainName.MatchString(name.Value) {
			return nil, errorAt(item, "a leg needs a name of letters, digits, dots, dashes and underscores")
		}
		if slices.Contains(names, name.Value) {
			return nil, errorAt(name, "there are two legs named %q", name.Value)
		}
		names = append(names, name.Value)
		legs = append(legs, legNode{name: name.Value, base: name.Value, root: item})
	}
	return legs, nil
}

func chosenLegs(legs []legNode, wanted []string) ([]legNode, error) {
	var names []string
	for _, leg := range legs {
		names = append(names, leg.base, leg.name)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no leg %q; %s", name, suggest.Instead(name, names))
		}
	}
	return slices.DeleteFunc(legs, func(leg legNode) bool {
		return len(wanted) > 0 && !slices.Contains(wanted, leg.name) && !slices.Contains(wanted, leg.base)
	}), nil
}
