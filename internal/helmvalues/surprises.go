package helmvalues

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// Surprise is a place where Helm does not read what the text seems to say.
type Surprise struct {
	File string
	Line int
	// Key is the value's path, such as image.tag.
	Key          string
	Message, Fix string
}

// booleanWord matches the words that YAML 1.1, which Helm reads, takes for booleans, and YAML 1.2 does not.
var booleanWord = regexp.MustCompile(`^(y|Y|yes|Yes|YES|n|N|no|No|NO|on|On|ON|off|Off|OFF)$`)

// IsBooleanWord reports whether Helm reads a word other than true and false as a boolean, unless it has quotes.
func IsBooleanWord(text string) bool { return booleanWord.MatchString(text) }

// Surprises lists those in a mapping of values. It leaves their File empty.
func Surprises(values *yaml.Node) []Surprise {
	var found surprises
	found.visit(values, "")
	return found
}

type surprises []Surprise

func (s *surprises) add(node *yaml.Node, key, message, fix string) {
	*s = append(*s, Surprise{Line: node.Line, Key: key, Message: message, Fix: fix})
}

// visit does not follow aliases, so that a value is reported once, where it is written.
func (s *surprises) visit(node *yaml.Node, path string) {
	switch node.Kind {
	case yaml.MappingNode:
		s.visitMapping(node, path)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			s.visit(item, fmt.Sprintf("%s[%d]", path, i))
		}
	case yaml.ScalarNode:
		if change := changeOf(node); change != "" {
			s.add(node, path, "Helm reads "+change+".", "If it is text, put it in quotes.")
		}
	}
}

func (s *surprises) visitMapping(mapping *yaml.Node, path string) {
	written := map[string]bool{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if key.Tag == "!!merge" {
			s.visitMerge(key, value, path, written)
			continue
		}
		child := join(path, key.Value)
		if written[key.Value] {
			s.add(key, child, "The key is set twice, and Helm keeps only the last.", "Remove one of them.")
		}
		written[key.Value] = true
		if change := changeOf(key); change != "" {
			s.add(key, child, "As a key, Helm reads "+change+".", "Put the key in quotes.")
		}
		s.visit(value, child)
	}
}

// visitMerge finds the keys that a merge replaces. In other readers of YAML, a mapping's own keys win.
func (s *surprises) visitMerge(key, merged *yaml.Node, path string, written map[string]bool) {
	if len(written) == 0 {
		return
	}
	read, _ := ReadNode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, merged}}) // Read reports an error.
	values, _ := read.(Values)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if written[name] {
			s.add(key, join(path, name), "Helm lets << replace the key, because << comes after it.", "Move << to the top.")
		}
	}
}

var plainInteger = regexp.MustCompile(`^(0|-?[1-9]\d{0,5})$`)

// changeOf says how a template would print a scalar, if that is not how it is written.
func changeOf(scalar *yaml.Node) string {
	isNumber := scalar.Tag == "!!int" || scalar.Tag == "!!float"
	if scalar.Style != 0 || plainInteger.MatchString(scalar.Value) || (!isNumber && !IsBooleanWord(scalar.Value)) {
		return ""
	}
	value, err := ReadNode(scalar)
	printed := fmt.Sprint(value)
	switch {
	case err != nil, printed == scalar.Value:
		return ""
	case redact.IsHarmless(scalar.Value):
		return scalar.Value + " as " + printed
	default:
		return "it as a number, which a template prints with other digits"
	}
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }
