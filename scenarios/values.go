package scenarios

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/midflight-dev/midflight/internal/download"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/yamllimit"
)

// readValues has a Helm of a major version read a values file, or a URL, that is within the limits.
func readValues(source string, major int) (Layer, error) {
	text, err := readFileOrURL(source)
	if err != nil {
		return Layer{}, err
	}
	shown := download.Redact(source)
	surprises, err := InspectValues(shown, text, major)
	if err != nil {
		return Layer{}, err
	}
	read := helmvalues.Read
	if major == 4 {
		read = helmvalues.Read4
	}
	values, err := read(text)
	if err != nil {
		return Layer{}, inFile(shown, err)
	}
	return Layer{Values: values, file: source, surprises: surprises}, nil
}

func readFileOrURL(source string) ([]byte, error) {
	if !download.IsHTTP(source) {
		return readFile(source)
	}
	address, err := download.ParseURL(source)
	if err != nil {
		return nil, err
	}
	text, err := download.Get(context.Background(), download.NewClient(nil), address)
	if len(text) > largestFile {
		return nil, fmt.Errorf("%s: %w", download.Redact(source), download.TooLarge(largestFile))
	}
	return text, err
}

// InspectValues holds the text of a values file to the limits, and says where Helm's reading of it will surprise.
func InspectValues(path string, text []byte, major int) ([]helmvalues.Surprise, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	first, err := nextDocument(decoder, text)
	if err != nil {
		return nil, inFile(path, err)
	}
	if first == nil {
		return nil, nil
	}
	if err := yamllimit.Check(first); err != nil {
		return nil, inFile(path, err)
	}
	if !isNull(first) && first.Kind != yaml.MappingNode {
		return nil, inFile(path, errorAt(first, "expected keys and values, found %s", describe(first)))
	}
	surprises := helmvalues.Surprises(first)
	// Helm 3 never looks past the first document, and Helm 4 reports an error there itself.
	for later, _ := nextDocument(decoder, text); later != nil; later, _ = nextDocument(decoder, text) {
		if major == 3 && !isNull(later) {
			return inSource(path, append(surprises, helmvalues.Surprise{
				Line: later.Line, Message: "Helm 3 reads only the first document of a values file, and so ignores this one.",
				Fix: "Remove the --- above it, or give it a file of its own.",
			})), nil
		}
		if err := yamllimit.Check(later); err != nil {
			return nil, inFile(path, err)
		}
		surprises = append(surprises, helmvalues.Surprises(later)...)
	}
	return inSource(path, surprises), nil
}

func inSource(path string, surprises []helmvalues.Surprise) []helmvalues.Surprise {
	for i := range surprises {
		surprises[i].File = filepath.Base(path)
	}
	return surprises
}

// Surprises lists where Helm's reading of the scenario's values, and of the leg's values files, will surprise.
func (l *Leg) Surprises() []helmvalues.Surprise {
	all := slices.Clone(l.surprises)
	for _, layer := range l.layers() {
		all = append(all, layer.surprises...)
	}
	return all
}

// layers returns the values of every release, in no order.
func (l *Leg) layers() []Layer {
	layers := slices.Clone(l.overrides)
	for _, settings := range l.allSettings() {
		layers = append(append(layers, settings.files...), Layer{Values: settings.Values, Set: settings.Set})
	}
	return layers
}

// readByHelm replaces inline values by Helm's reading of them, in nodes that overlays and variables can work on.
func readByHelm(written *yaml.Node) (*yaml.Node, error) {
	value, err := helmvalues.ReadNode(written)
	if err != nil {
		return nil, errorAt(written, "%v", err)
	}
	return valueNode(value, written), nil
}

// valueNode is the reverse of nodeValue. Each node takes the line of the one that was written in its place.
func valueNode(value any, written *yaml.Node) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch typed := value.(type) {
	case Values:
		node = mappingNode()
		children := map[string]*yaml.Node{}
		for key, child := range pairs(written) {
			children[key.Value] = child
		}
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			child := children[key]
			if child == nil {
				child = &yaml.Node{Line: written.Line}
			}
			node.Content = append(node.Content, valueNode(key, child), valueNode(typed[key], child))
		}
	case []any:
		node = listNode()
		for i, item := range typed {
			child := &yaml.Node{Line: written.Line}
			if i < len(written.Content) {
				child = written.Content[i]
			}
			node.Content = append(node.Content, valueNode(item, child))
		}
	case string:
		node = textNode(typed)
	default:
		text, _ := json.Marshal(value) // It came from JSON.
		node.Value = string(text)
		node.Tag = node.ShortTag()
	}
	node.Line = written.Line
	return node
}

// nodeValue gives back the value that valueNode was given.
func nodeValue(node *yaml.Node) any {
	switch {
	case node.Kind == yaml.MappingNode:
		values := Values{}
		for key, child := range pairs(node) {
			values[key.Value] = nodeValue(child)
		}
		return values
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, child := range node.Content {
			list[i] = nodeValue(child)
		}
		return list
	case node.Tag == "!!null":
		return nil
	case node.Tag == "!!bool":
		return node.Value == "true"
	case node.Tag == "!!int", node.Tag == "!!float":
		number, _ := strconv.ParseFloat(node.Value, 64) // valueNode wrote it.
		return number
	}
	return node.Value
}
