// Package yamllimit refuses YAML that is small on disk and huge once its aliases are expanded.
package yamllimit

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// The limits on one file.
const (
	MaxBytes  = 4 << 20
	maxValues = 200_000
	maxDepth  = 64
)

// Error names the limit that a file is over, and the line at which it passes it.
type Error struct {
	Line  int
	Limit string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Limit) }

// Check holds a whole document to the limits, as if its aliases were expanded.
func Check(document *yaml.Node) error {
	return new(size).add(document, 0, true)
}

// CheckAliases holds only what aliases add to the limits, for charts and manifests, which may be large by themselves.
// It accepts text that does not parse, because the reader that comes next reports that in its own words.
func CheckAliases(text []byte) error {
	if !bytes.Contains(text, []byte("&")) {
		return nil
	}
	var total size
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return nil //nolint:nilerr // See above.
		}
		if err := total.add(&document, 0, false); err != nil {
			return err
		}
	}
}

type size struct{ values, bytes int }

func (s *size) add(node *yaml.Node, depth int, counted bool) error {
	if counted {
		s.values++
		s.bytes += len(node.Value)
		depth++
	}
	switch {
	case s.values > maxValues:
		return &Error{node.Line, fmt.Sprintf("the file is over the limit of %d values", maxValues)}
	case s.bytes > MaxBytes:
		return &Error{node.Line, fmt.Sprintf("with its aliases expanded, the file is over the limit of %d MiB", MaxBytes>>20)}
	case depth > maxDepth+1:
		return &Error{node.Line, fmt.Sprintf("the file is nested more than %d deep", maxDepth)}
	case node.Kind == yaml.AliasNode:
		return s.add(node.Alias, depth, true)
	}
	for _, child := range node.Content {
		if err := s.add(child, depth, counted); err != nil {
			return err
		}
	}
	return nil
}
