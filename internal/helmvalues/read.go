// Package helmvalues has Helm read values, so that a run installs what `helm --values` would.
package helmvalues

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chartutil"
)

// Values are Helm values. Helm leaves their types to the chart.
type Values = map[string]any

// Read reads the text of a values file.
func Read(text []byte) (Values, error) {
	values, err := chartutil.ReadValues(text)
	if err != nil {
		return nil, withoutValue(err)
	}
	return values, nil
}

// Read4 is Read as Helm 4 does it, which merges every document of the file.
func Read4(text []byte) (Values, error) {
	values, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		return nil, withoutValue(err)
	}
	return values, nil
}

// ReadNode reads a part of a larger file as if it had been a values file.
func ReadNode(node *yaml.Node) (any, error) {
	const key = "values"
	text, err := yaml.Marshal(map[string]*yaml.Node{key: standalone(node)})
	if err != nil {
		return nil, withoutValue(err)
	}
	values, err := Read(text)
	return values[key], err
}

// standalone copies a node with its aliases expanded, since their anchors may be outside it.
// The copy is in block style with double quotes, in which the encoder keeps the meaning of every scalar.
func standalone(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return standalone(node.Alias)
	}
	copied := &yaml.Node{Kind: node.Kind, Value: node.Value, Style: node.Style & yaml.TaggedStyle}
	if copied.Style != 0 {
		copied.Tag = node.Tag
	}
	if node.Kind == yaml.ScalarNode && (node.Style&^yaml.TaggedStyle != 0 || strings.Contains(node.Value, "\n")) {
		copied.Style |= yaml.DoubleQuotedStyle
	}
	if node.Tag == "!!null" && node.Value == "" {
		copied.Value = "null"
	}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, standalone(child))
	}
	return copied
}

var (
	errorPrefix = regexp.MustCompile(
		`^(cannot unmarshal yaml document: |error converting YAML to JSON: |error unmarshaling JSON: |yaml: |json: )+`)
	// The parser quotes a value in backticks, or prints it after a colon.
	quotedValue = regexp.MustCompile("(?s) `.*`|(, key|map key|unsupported value): .*")
)

// withoutValue takes the offending value out of an error, since it may be a credential.
func withoutValue(err error) error {
	message := errorPrefix.ReplaceAllString(err.Error(), "")
	message = quotedValue.ReplaceAllString(message, "$1")
	return errors.New("the values cannot be read by Helm: " + strings.TrimSuffix(message, ", key") +
		"; text that starts with {, ! or a dot needs quotes")
}
