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

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/internal/yamllimit"
)

const largestFile = yamllimit.MaxBytes

// lineError is a fault at one line of the file being read.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return &lineError{node.Line, fmt.Sprintf(format, args...)}
}

// inFile puts an error in the file:line form that editors follow.
func inFile(path string, err error) error {
	if at, ok := errors.AsType[*lineError](err); ok && at.line > 0 {
		return fmt.Errorf("%s:%d: %s", path, at.line, at.message)
	}
	if over, ok := errors.AsType[*yamllimit.Error](err); ok {
		return fmt.Errorf("%s:%d: %s", path, over.Line, over.Limit)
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

// nextDocument returns nil at the end of the text.
func nextDocument(decoder *yaml.Decoder, text []byte) (*yaml.Node, error) {
	var document yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, syntaxError(text, err)
	}
	return document.Content[0], nil
}

// parseScenario returns the scenario's one document, as a tree with no aliases and no merge keys.
func parseScenario(text []byte) (*yaml.Node, []helmvalues.Surprise, error) {
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		document, err := nextDocument(decoder, text)
		switch {
		case err != nil:
			return nil, nil, err
		case document == nil && root == nil:
			return mappingNode(), nil, nil
		case document == nil:
			return expandScenario(root)
		case isNull(document):
		case root != nil:
			return nil, nil, errorAt(document, "a scenario is one YAML document; use legs for more than one path")
		case document.Kind != yaml.MappingNode:
			return nil, nil, errorAt(document, "expected keys and values, found %s", describe(document))
		default:
			root = document
		}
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
	if strings.HasPrefix(message, "unknown anchor") {
		// The parser would quote the name, which is a password if that is what starts with the star.
		return errors.New("an alias names no anchor; text that starts with * needs quotes")
	}
	if strings.Contains(message, "tab character") || strings.Contains(message, "cannot start any token") {
		for index, content := range bytes.Split(text, []byte("\n")) {
			if index+1 >= line && leadingTab.Match(content) {
				return &lineError{index + 1, "this line is indented with a tab; YAML needs spaces"}
			}
		}
	}
	return &lineError{line, message}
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
		return quote(node.Value)
	}
}

// quote gives a user's text for an error, unless it could be a credential that was put in the wrong place.
func quote(text string) string {
	if redact.IsHarmless(text) || redact.IsWord(text) {
		return strconv.Quote(text)
	}
	return fmt.Sprintf("a text of %d characters", len(text))
}
