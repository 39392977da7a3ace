package scenarios

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/helmvalues"
)

// A node that is made here has no line, which tells it from one that a file holds.

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// The encoder would leave these bare, or write a block that does not keep its white space.
	if helmvalues.IsBooleanWord(text) || text == "<<" || strings.Contains(text, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// bareNode is a scalar that is written with no quotes, such as a number.
func bareNode(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func listNode(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

func mappingNode() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

// cloneNode copies a tree without its comments and anchors.
func cloneNode(node *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line}
	for _, child := range node.Content {
		out.Content = append(out.Content, cloneNode(child))
	}
	return out
}

// valueAt returns the value of a key, or nil if there is none.
func valueAt(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	if at := indexOf(mapping, key); at >= 0 && !isNull(mapping.Content[at+1]) {
		return mapping.Content[at+1]
	}
	return nil
}

func setKey(mapping *yaml.Node, key string, value *yaml.Node) {
	if at := indexOf(mapping, key); at >= 0 {
		mapping.Content[at+1] = value
		return
	}
	mapping.Content = append(mapping.Content, textNode(key), value)
}

// put sets the value at a path such as cluster.nodes, and returns the mapping.
func put(mapping *yaml.Node, path string, value *yaml.Node) *yaml.Node {
	key, rest, nested := strings.Cut(path, ".")
	if nested {
		inner := valueAt(mapping, key)
		if inner != nil && shortKeys[key] != "" {
			inner = longhand(inner, shortKeys[key])
		}
		if inner == nil || inner.Kind != yaml.MappingNode {
			inner = mappingNode()
		}
		value = put(inner, rest, value)
	}
	setKey(mapping, key, value)
	return mapping
}

// extend adds to the list at a key.
func extend(mapping *yaml.Node, key string, more ...*yaml.Node) {
	if len(more) == 0 {
		return
	}
	if list := valueAt(mapping, key); list != nil {
		more = append(items(list), more...)
	}
	setKey(mapping, key, listNode(more...))
}

func textNodes(texts []string) (nodes []*yaml.Node) {
	for _, text := range texts {
		nodes = append(nodes, textNode(text))
	}
	return nodes
}

// encode is the reverse of decode, for the types that a Hop holds. It leaves out what is zero.
func encode(value reflect.Value) *yaml.Node {
	if allowance, is := value.Interface().(Allowance); is {
		if allowance.Ratio > 0 {
			return bareNode(fmt.Sprintf("%.12g%%", allowance.Ratio*100))
		}
		return scalarNode(allowance.Count)
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		if value.IsNil() {
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
		}
		return encode(value.Elem())
	case reflect.Struct:
		return encodeStruct(value)
	case reflect.Map:
		node, entries := mappingNode(), map[string]reflect.Value{}
		for key, entry := range value.Seq2() {
			entries[key.String()] = entry
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			setKey(node, key, encode(entries[key]))
		}
		return node
	case reflect.Slice:
		node := listNode()
		for _, item := range value.Seq2() {
			node.Content = append(node.Content, encode(item))
		}
		return node
	}
	node := scalarNode(value.Interface())
	if node.Tag == "" {
		node.Tag = node.ShortTag()
	}
	return node
}

func encodeStruct(value reflect.Value) *yaml.Node {
	node := mappingNode()
	for key, field := range keyedFields(value.Type()) {
		if child := value.FieldByIndex(field.Index); !child.IsZero() {
			setKey(node, key, encode(child))
		}
	}
	return node
}

func scalarNode(value any) *yaml.Node {
	if text, isText := value.(string); isText {
		return textNode(text)
	}
	return bareNode(fmt.Sprint(value))
}

func cloneWithout(mapping *yaml.Node, keys ...string) *yaml.Node {
	out := cloneNode(mapping)
	for _, key := range keys {
		take(out, key)
	}
	return out
}

// walk visits each value with its path, in which a list's index is a part such as [0].
func walk(node *yaml.Node, path []string, visit func(*yaml.Node, []string) (descend bool)) {
	if !visit(node, path) {
		return
	}
	switch node.Kind {
	case yaml.MappingNode:
		for key, child := range pairs(node) {
			walk(child, append(slices.Clip(path), key.Value), visit)
		}
	case yaml.SequenceNode:
		for i, child := range node.Content {
			walk(child, append(slices.Clip(path), fmt.Sprintf("[%d]", i)), visit)
		}
	}
}

func eachScalar(node *yaml.Node, path []string, visit func(*yaml.Node, []string)) {
	walk(node, path, func(node *yaml.Node, path []string) bool {
		if node.Kind == yaml.ScalarNode {
			visit(node, path)
		}
		return true
	})
}

// underKey puts a value under a key on the value's own line, so that an error points at where it was written.
func underKey(key string, value *yaml.Node) *yaml.Node {
	keyNode := &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: value.Line}
	return &yaml.Node{Kind: yaml.MappingNode, Line: value.Line, Content: []*yaml.Node{keyNode, value}}
}
