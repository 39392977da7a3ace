package scenarios

import (
	"bytes"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// inSourceMark stands in a saved scenario for text that a replay reads again from the same place in the source.
const inSourceMark = "[in source]"

// sourceFile is the scenario file that a leg came from.
type sourceFile struct {
	File string   `yaml:"file"`
	With []string `yaml:"with"`
	// Digest covers all that was left in the file.
	Digest string `yaml:"digest"`
}

func isInSource(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == inSourceMark
}

// leaveInSource marks what the scenario file holds that could be a credential, and adds the file's name and digest.
func (l *Leg) leaveInSource(root *yaml.Node, secrets *redact.Secrets) {
	var withheld bytes.Buffer
	walk(root, nil, func(node *yaml.Node, path []string) (descend bool) {
		if node.Kind != yaml.ScalarNode && !isFreeText(path) {
			return true
		}
		allFromFile, anyCredential := true, false
		eachScalar(node, path, func(scalar *yaml.Node, path []string) {
			allFromFile = allFromFile && scalar.Line > 0
			anyCredential = anyCredential || couldBeCredential(scalar.Value, path, secrets)
		})
		if !allFromFile || !anyCredential {
			return anyCredential
		}
		writeContent(&withheld, node)
		*node = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: inSourceMark, Line: node.Line}
		return false
	})
	if withheld.Len() == 0 {
		return
	}
	source := l.written.source
	source.Digest = redact.Digest(withheld.Bytes())
	if filepath.IsAbs(source.File) && l.written.builtin == "" {
		source.File = relativeTo(l.dir, source.File)
	}
	setKey(root, sourceKey, encode(reflect.ValueOf(source)))
}

// writeContent writes what a node means, without its style or its lines.
func writeContent(out *bytes.Buffer, node *yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		fmt.Fprintf(out, "%s %q\n", node.Tag, node.Value)
		return
	}
	fmt.Fprintf(out, "%d of kind %d\n", len(node.Content), node.Kind)
	for _, child := range node.Content {
		writeContent(out, child)
	}
}

// forgetLines makes a saved scenario's own text count as a flag's, so that only the source's has lines.
func forgetLines(root *yaml.Node) {
	eachScalar(root, nil, func(node *yaml.Node, _ []string) { node.Line = 0 })
}

// readFromSource puts back what leaveInSource took out. It refuses a source in which any of that has changed.
func (r Replay) readFromSource(saved legNode, dir string) (source sourceFile, err error) {
	node := take(saved.root, sourceKey)
	if node == nil {
		return source, nil
	}
	if err := node.Decode(&source); err != nil {
		return source, fmt.Errorf("reading the saved scenario's source: %w", err)
	}
	if r.Scenario != "" {
		source.File, dir = r.Scenario, "."
	}
	if !strings.HasPrefix(source.File, builtinPrefix) {
		source.File, err = filepath.Abs(within(dir, source.File))
		if err != nil {
			return source, err
		}
	}
	original, err := source.leg(saved.name)
	if err != nil {
		return source, err
	}
	var restored bytes.Buffer
	walk(saved.root, nil, func(node *yaml.Node, path []string) (descend bool) {
		if !isInSource(node) {
			return true
		}
		if found := nodeAt(original, path); found != nil {
			*node = *cloneNode(found)
		}
		writeContent(&restored, node)
		return false
	})
	if redact.Digest(restored.Bytes()) != source.Digest {
		return source, fmt.Errorf("the plan is no longer the same: a value, variable, header, body, command or patch "+
			"of the leg has changed in %s; give the file that the run had as --scenario", source.File)
	}
	return source, nil
}

// leg returns the YAML of a leg as the source has it now.
func (s sourceFile) leg(name string) (*yaml.Node, error) {
	path, err := locate(s.File)
	if err != nil {
		return nil, err
	}
	text, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("a replay reads the run's scenario again, and --scenario says where it is now: %w", err)
	}
	// A run that had --from named its legs without the matrix's from.
	for _, flags := range []Flags{{With: s.With}, {With: s.With, From: "N-1"}} {
		legs, err := legOverlays(text, flags)
		if err != nil {
			return nil, inFile(path, err)
		}
		if i := slices.IndexFunc(legs, func(leg legNode) bool { return leg.name == name }); i >= 0 {
			return legs[i].root, nil
		}
	}
	return nil, fmt.Errorf("%s no longer has the run's leg %q", s.File, name)
}

// nodeAt follows a path of walk. A value that was written in short stands for its list or mapping.
func nodeAt(node *yaml.Node, path []string) *yaml.Node {
	for _, part := range path {
		index, notIndex := strconv.Atoi(strings.Trim(part, "[]"))
		isIndex := notIndex == nil && strings.HasPrefix(part, "[")
		switch {
		case node == nil:
			return nil
		case node.Kind == yaml.SequenceNode && isIndex && index >= 0 && index < len(node.Content):
			node = node.Content[index]
		case node.Kind == yaml.MappingNode && !isIndex:
			node = valueAt(node, part)
		}
	}
	return node
}
