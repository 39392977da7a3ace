package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// LoadText is Load for a scenario that is in no file. Its paths start at the working directory.
func LoadText(text string, flags Flags) ([]*Leg, error) {
	overlays, err := legOverlays([]byte(text), flags)
	if err != nil {
		return nil, err
	}
	legs := make([]*Leg, len(overlays))
	for i, part := range overlays {
		forgetLines(part.root) // A replay has no file to read them from again.
		legs[i], err = loadLeg("", part, flags)
		if err != nil {
			return nil, err
		}
	}
	return legs, nil
}

// Load reads a scenario file, lays the flags over it, and returns its legs, checked and with defaults filled in.
// The path may be builtin:NAME for a shipped scenario, or empty if the flags say everything.
func Load(path string, flags Flags) ([]*Leg, error) {
	var text []byte
	file, err := locate(path)
	if err != nil {
		return nil, err
	}
	if path != "" {
		text, err = readFile(file)
		if err != nil {
			return nil, fmt.Errorf("reading the scenario: %w", err)
		}
	}
	legs, err := parse(file, text, flags)
	if err != nil {
		return nil, err
	}
	source := sourceFile{File: path, With: flags.With}
	if file == path && path != "" {
		source.File, err = filepath.Abs(path)
		if err != nil {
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

// startOfPaths returns the folder that dir: names, or else the file's own, and its name if it is a built-in's.
func startOfPaths(path string, node *yaml.Node) (dir, builtin string, err error) {
	dir = filepath.Dir(path)
	switch {
	case node == nil:
	case node.Kind != yaml.ScalarNode:
		return "", "", errorAt(node, "dir needs a folder, found %s", describe(node))
	case strings.HasPrefix(node.Value, builtinPrefix):
		path, err = locate(node.Value)
		if err != nil {
			return "", "", errorAt(node, "%v", err)
		}
		dir, builtin = filepath.Dir(path), node.Value
	default:
		dir = within(dir, node.Value)
		if !isFolder(dir) {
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
	root, err := fill.apply(node.root, scope{})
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
		leg.Vars[name], err = fill.lookup(name, scope{release: true}, nil)
		if err != nil {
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
		node.Content[i], err = fill.apply(node.Content[i], scope{})
		if err != nil {
			return err
		}
	}
	var entry override
	if err := l.source.decode(node, reflect.ValueOf(&entry).Elem(), overridesKey); err != nil {
		return err
	}
	l.unread = append(l.unread, entry)
	return nil
}
