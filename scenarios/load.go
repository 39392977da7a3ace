package scenarios

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/internal/suggest"
)

// Load reads a scenario file, lays the flags over it, and returns its legs, checked and with defaults filled in.
// The path may be builtin:NAME for a shipped scenario, or empty if the flags say everything.
func Load(path string, flags Flags) ([]*Leg, error) {
	var text []byte
	file, err := locate(path)
	if err != nil {
		return nil, err
	}
	if path != "" {
		if text, err = readFile(file); err != nil {
			return nil, fmt.Errorf("reading the scenario: %w", err)
		}
	}
	legs, err := parse(file, text, flags)
	if err != nil {
		return nil, err
	}
	source := sourceFile{File: path, With: flags.With}
	if file == path && path != "" {
		if source.File, err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	for _, leg := range legs {
		leg.written.source = source
		if file != path {
			leg.written.builtin = path
		}
	}
	return legs, nil
}

func parse(path string, text []byte, flags Flags) ([]*Leg, error) {
	overlays, err := legOverlays(text, flags)
	if err != nil {
		return nil, whereFrom(path, err)
	}
	var legs []*Leg
	bodyBytes := 0
	for _, part := range overlays {
		leg, err := loadLeg(path, part, flags)
		if err != nil {
			return nil, err
		}
		legs = append(legs, leg)
		for _, stream := range leg.Streams {
			bodyBytes += len(stream.Body)
		}
		if bodyBytes > LargestBodies {
			return nil, leg.Errorf("streams", "the legs' bodies are over the limit of %d MiB between them", LargestBodies>>20)
		}
	}
	return legs, nil
}

// loadLeg masks what the environment supplied, which an error may quote.
func loadLeg(path string, node legNode, flags Flags) (*Leg, error) {
	var fill substitution
	leg, err := buildLeg(path, node, flags, &fill)
	if err != nil {
		var secrets redact.Secrets
		secrets.Add(fill.fromEnv...)
		return nil, secrets.Error(err)
	}
	return leg, nil
}

func buildLeg(path string, node legNode, flags Flags, fill *substitution) (*Leg, error) {
	leg, err := decodeLeg(path, node, flags, fill)
	if err != nil {
		return nil, whereFrom(path, err)
	}
	if err := flags.apply(leg); err != nil {
		return nil, err
	}
	if err := leg.complete(); err != nil {
		return nil, err
	}
	return leg, flags.fold(leg)
}

func whereFrom(path string, err error) error {
	if path == "" {
		return err
	}
	return inFile(path, err)
}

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
	if legs, err = multiply(legs, flags); err != nil {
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

// startOfPaths returns the folder that dir: names, or else the file's own, and its name if it is a built-in's.
func startOfPaths(path string, node *yaml.Node) (dir, builtin string, err error) {
	dir = filepath.Dir(path)
	switch {
	case node == nil:
	case node.Kind != yaml.ScalarNode:
		return "", "", errorAt(node, "dir needs a folder, found %s", describe(node))
	case strings.HasPrefix(node.Value, builtinPrefix):
		if path, err = locate(node.Value); err != nil {
			return "", "", errorAt(node, "%v", err)
		}
		dir, builtin = filepath.Dir(path), node.Value
	default:
		if dir = within(dir, node.Value); !isFolder(dir) {
			return "", "", errorAt(node, "dir: %s is not a folder", dir)
		}
	}
	dir, err = filepath.Abs(dir)
	return dir, builtin, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func decodeLeg(path string, node legNode, flags Flags, fill *substitution) (*Leg, error) {
	node.root = cloneNode(node.root)
	dir, builtin, err := startOfPaths(path, take(node.root, dirKey))
	if err != nil {
		return nil, err
	}
	if err := refuseMasks(node.root); err != nil {
		return nil, err
	}
	leg := newLeg(node.name, dir)
	leg.written = written{root: cloneNode(node.root), builtin: builtin}
	overrides := take(node.root, overridesKey)
	leg.source = source{file: path, lines: map[string]int{}}
	if path != "" {
		leg.Scenario = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	}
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
	if err := leg.decodeOverrides(overrides, fill); err != nil {
		return nil, err
	}
	for name := range fill.vars {
		if leg.Vars[name], err = fill.lookup(name, true, nil); err != nil {
			return nil, err
		}
	}
	leg.fromEnv, leg.surprises = fill.fromEnv, inSource(path, slices.Clone(node.surprises))
	return leg, nil
}

// decodeOverrides reads what stands in a file for --values and --set.
func (l *Leg) decodeOverrides(node *yaml.Node, fill *substitution) error {
	for _, entry := range overrideEntries(node) {
		if err := l.decodeOverride(entry, fill); err != nil {
			return err
		}
	}
	return nil
}

// overrideEntries returns the mappings under overrides, which is one or a list of them.
func overrideEntries(node *yaml.Node) []*yaml.Node {
	switch {
	case node == nil:
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}

func (l *Leg) decodeOverride(node *yaml.Node, fill *substitution) (err error) {
	if err := needMapping(node, overridesKey); err != nil {
		return err
	}
	for i := 1; i < len(node.Content); i += 2 {
		if node.Content[i], err = fill.apply(node.Content[i], false); err != nil {
			return err
		}
	}
	var overrides struct {
		ValuesFiles []string `yaml:"valuesFiles"`
		Values      Values   `yaml:"values"`
		Set         []string `yaml:"set"`
	}
	if err := l.source.decode(node, reflect.ValueOf(&overrides).Elem(), overridesKey); err != nil {
		return err
	}
	for _, path := range overrides.ValuesFiles {
		layer, err := readValues(within(l.dir, path))
		if err != nil {
			return errorAt(node, "%v", err)
		}
		l.overrides = append(l.overrides, layer)
	}
	l.overrides = append(l.overrides, Layer{Values: overrides.Values, Set: overrides.Set})
	return nil
}
