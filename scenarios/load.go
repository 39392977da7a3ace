package scenarios

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/suggest"
)

// Load reads a scenario file, lays the flags over it, and returns its legs, checked and with defaults filled in.
// The path may be builtin:NAME for a shipped scenario, or empty if the flags say everything.
func Load(path string, flags Flags) ([]*Leg, error) {
	var text []byte
	if path != "" {
		var err error
		if path, err = locate(path); err != nil {
			return nil, err
		}
		if text, err = readFile(path); err != nil {
			return nil, fmt.Errorf("reading the scenario: %w", err)
		}
	}
	return parse(path, text, flags)
}

func parse(path string, text []byte, flags Flags) ([]*Leg, error) {
	overlays, err := legOverlays(text, flags)
	if err != nil {
		return nil, whereFrom(path, err)
	}
	var legs []*Leg
	for _, part := range overlays {
		leg, err := decodeLeg(path, part, flags)
		if err != nil {
			return nil, whereFrom(path, err)
		}
		if err := flags.apply(leg); err != nil {
			return nil, err
		}
		if err := leg.complete(); err != nil {
			return nil, err
		}
		legs = append(legs, leg)
	}
	return legs, nil
}

func whereFrom(path string, err error) error {
	if path == "" {
		return err
	}
	return inFile(path, err)
}

type legNode struct {
	name string
	root *yaml.Node
}

// legOverlays returns the whole YAML of each chosen leg: the scenario, then the leg, then the chosen options.
func legOverlays(text []byte, flags Flags) ([]legNode, error) {
	documents, err := parseDocuments(text)
	if err != nil {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, errorAt(documents[1], "a scenario is one YAML document; use legs for more than one path")
	}
	root := append(documents, &yaml.Node{Kind: yaml.MappingNode})[0]
	options, err := chosenOptions(take(root, optionsKey), flags.With)
	if err != nil {
		return nil, err
	}
	legs, err := chosenLegs(take(root, legsKey), flags.Legs)
	if err != nil {
		return nil, err
	}
	for i, leg := range legs {
		legs[i].root = overlay(root, leg.root, false)
		for _, option := range options {
			legs[i].root = overlay(legs[i].root, option, false)
		}
	}
	return legs, nil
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

func chosenLegs(node *yaml.Node, wanted []string) ([]legNode, error) {
	if node != nil && (node.Kind != yaml.SequenceNode || len(node.Content) == 0) {
		return nil, errorAt(node, "legs needs a list of at least one leg")
	}
	var legs []legNode
	var names []string
	if node == nil {
		legs = []legNode{{root: &yaml.Node{Kind: yaml.MappingNode}}}
		node = &yaml.Node{}
	}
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
		if len(wanted) == 0 || slices.Contains(wanted, name.Value) {
			legs = append(legs, legNode{name.Value, item})
		}
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no leg %q; %s", name, suggest.Instead(name, names))
		}
	}
	return legs, nil
}

func decodeLeg(path string, node legNode, flags Flags) (*Leg, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	leg := newLeg(node.name, dir)
	leg.source = source{file: path, lines: map[string]int{}}
	if path != "" {
		leg.Scenario = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	}
	fill := substitution{}
	if at := indexOf(node.root, "vars"); at >= 0 {
		if err := leg.source.decode(node.root.Content[at+1], reflect.ValueOf(&fill.vars).Elem(), "vars"); err != nil {
			return nil, err
		}
	}
	if err := flags.setVars(fill.vars); err != nil {
		return nil, err
	}
	root, err := fill.apply(node.root, false)
	if err != nil {
		return nil, err
	}
	if err := leg.source.decode(root, reflect.ValueOf(leg).Elem(), ""); err != nil {
		return nil, err
	}
	for name := range fill.vars {
		if leg.Vars[name], err = fill.lookup(name, true, nil); err != nil {
			return nil, err
		}
	}
	leg.fromEnv = fill.fromEnv
	return leg, nil
}
