package scenarios

import (
	"encoding/json"
	"math"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// yaml11Bools are the words that Helm, which reads YAML 1.1, takes for booleans when they have no quotes.
var yaml11Bools = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

var (
	// losesADigit is a number, such as 1.10, that would print otherwise as a float.
	losesADigit = regexp.MustCompile(`^(0|[1-9]\d*)\.\d+0$`)
	versionKey  = regexp.MustCompile(`(?i)(tag|version)$`)
)

// helmValue gives a node the Go type that `helm --values` would, so that templates render the same.
// The one exception is 1.10, which Helm would print as 1.1.
func helmValue(node *yaml.Node) (any, error) {
	switch node.Kind {
	case yaml.MappingNode:
		values := Values{}
		for key, child := range pairs(node) {
			if child.Tag == "!!float" && losesADigit.MatchString(child.Value) && versionKey.MatchString(key.Value) {
				values[key.Value] = json.Number(child.Value)
				continue
			}
			var err error
			if values[key.Value], err = helmValue(child); err != nil {
				return nil, err
			}
		}
		return values, nil
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, child := range node.Content {
			var err error
			if list[i], err = helmValue(child); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	switch node.Tag {
	case "!!null":
		return nil, nil
	case "!!bool":
		var value bool
		if node.Decode(&value) != nil {
			return nil, errorAt(node, "%q is not true or false", node.Value)
		}
		return value, nil
	case "!!int", "!!float":
		// Below 1 it is far more often a ratio, which templates compare as a float.
		if losesADigit.MatchString(node.Value) && node.Value[0] != '0' {
			return json.Number(node.Value), nil
		}
		var value float64
		if node.Decode(&value) != nil || math.IsInf(value, 0) || math.IsNaN(value) {
			return nil, errorAt(node, "%q is not a number that Helm can hold; put it in quotes", node.Value)
		}
		return value, nil
	}
	if value, isBool := yaml11Bools[node.Value]; isBool && node.Style == 0 {
		return value, nil
	}
	return node.Value, nil
}

// readValues returns a layer for each document of a values file.
func readValues(path string) ([]Layer, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	documents, err := parseDocuments(text)
	if err != nil {
		return nil, inFile(path, err)
	}
	var layers []Layer
	for _, document := range documents {
		values, err := helmValue(document)
		if err != nil {
			return nil, inFile(path, err)
		}
		layers = append(layers, Layer{Values: values.(Values)})
	}
	return layers, nil
}
