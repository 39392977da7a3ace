package scenarios

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on one YAML file. The count of nodes is taken after aliases are expanded.
const (
	largestFile = 4 << 20
	mostNodes   = 200_000
	deepest     = 64
)

// lineError is a fault at one line of the file being read.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return &lineError{node.Line, fmt.Sprintf(format, args...)}
}

// inFile puts an error in the file:line form that editors follow.
func inFile(path string, err error) error {
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %s", path, at.line, at.message)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if err == nil && len(text) > largestFile {
		err = fmt.Errorf("%s is over the limit of %d MiB", path, largestFile>>20)
	}
	return text, err
}

// parseDocuments returns each document that is not empty, as a tree with no aliases and no merge keys.
func parseDocuments(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	expansion := expander{left: mostNodes}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		root, err := expansion.expand(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if isNull(root) {
			continue
		}
		if root.Kind != yaml.MappingNode {
			return nil, errorAt(root, "expected keys and values, found %s", describe(root))
		}
		documents = append(documents, root)
	}
}

var (
	parserLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	leadingTab = regexp.MustCompile(`^ *\t\s*[^\s#]`)
)

// syntaxError names a tab outright, because the parser's own words for one vary and its line can be one short.
func syntaxError(text []byte, err error) error {
	line := 1
	if match := parserLine.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		line, _ = strconv.Atoi(match[1])
	}
	message := parserLine.ReplaceAllString(err.Error(), "")
	if strings.Contains(message, "tab character") || strings.Contains(message, "cannot start any token") {
		for index, content := range bytes.Split(text, []byte("\n")) {
			if index+1 >= line && leadingTab.Match(content) {
				return &lineError{index + 1, "this line is indented with a tab; YAML needs spaces"}
			}
		}
	}
	return &lineError{line, message}
}

type expander struct{ left int }

func (e *expander) expand(node *yaml.Node, depth int) (*yaml.Node, error) {
	if e.left--; e.left < 0 {
		return nil, errorAt(node, "the file is over the limit of %d values", mostNodes)
	}
	if depth > deepest {
		return nil, errorAt(node, "the file is nested more than %d deep", deepest)
	}
	if node.Kind == yaml.AliasNode {
		return e.expand(node.Alias, depth+1)
	}
	out := *node
	out.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		var err error
		if out.Content[i], err = e.expand(child, depth+1); err != nil {
			return nil, err
		}
	}
	if out.Kind == yaml.MappingNode {
		return &out, flatten(&out)
	}
	return &out, nil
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

func pairs(mapping *yaml.Node) func(func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "keys and values"
	case yaml.SequenceNode:
		return "a list"
	default:
		return strconv.Quote(node.Value)
	}
}
