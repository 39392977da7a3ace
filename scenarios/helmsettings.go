package scenarios

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// setKeyOf writes a path as --set takes it.
func setKeyOf(path []string) string {
	var key strings.Builder
	for i, part := range path {
		if i > 0 && !strings.HasPrefix(part, "[") {
			key.WriteByte('.')
		}
		key.WriteString(strings.ReplaceAll(part, ".", `\.`))
	}
	return key.String()
}

// allSettingsNodes returns each mapping that may hold values, valuesFiles and set.
func allSettingsNodes(root *yaml.Node) []*yaml.Node {
	nodes := []*yaml.Node{root, valueAt(root, "from"), valueAt(root, "to"), valueAt(root, overridesKey)}
	if path := valueAt(root, "path"); path != nil {
		nodes = append(nodes, path.Content...)
	}
	return slices.DeleteFunc(nodes, func(node *yaml.Node) bool { return node == nil || node.Kind != yaml.MappingNode })
}

// helmSetting is one Helm value in a scenario: a scalar under values, or one assignment under set.
type helmSetting struct {
	node *yaml.Node
	// prefix is "KEY=" for an assignment.
	key, prefix string
	// named is true if its key reads like a credential's.
	named bool
}

func (s helmSetting) text() string { return s.node.Value[len(s.prefix):] }

// plainText is the text without the escapes of --set.
func (s helmSetting) plainText() string {
	if s.prefix == "" {
		return s.text()
	}
	return escaped.ReplaceAllString(s.text(), "$1")
}

func (s helmSetting) replace(text string) { *s.node = *textNode(s.prefix + text) }

var (
	// assignment is one of those that a --set joins with commas.
	assignment = regexp.MustCompile(`(?s)(?:\\.|[^=,\\])+=(?:\{(?:\\.|[^}\\])*\}|(?:\\.|[^,\\])*)`)
	escaped    = regexp.MustCompile(`(?s)\\(.)`)
	indexed    = regexp.MustCompile(`\[\d+\]`)
)

// helmSettings lists every Helm value, after giving each assignment an item of its own.
func helmSettings(root *yaml.Node) (all []helmSetting) {
	for _, settings := range allSettingsNodes(root) {
		if values := valueAt(settings, "values"); values != nil && values.Kind == yaml.MappingNode {
			all = append(all, settingsInValues(values)...)
		}
		list := valueAt(settings, "set")
		if list == nil || list.Kind == yaml.MappingNode {
			continue
		}
		var split []*yaml.Node
		for _, item := range items(list) {
			parts := assignment.FindAllString(item.Value, -1)
			if strings.Join(parts, ",") != item.Value {
				parts = []string{item.Value}
			}
			for _, part := range parts {
				node := textNode(part)
				node.Line, split = item.Line, append(split, node)
				if key, _, assigns := strings.Cut(part, "="); assigns {
					all = append(all, helmSetting{node, key, key + "=", namesCredential(strings.Split(indexed.ReplaceAllString(key, ""), ".")...)})
				}
			}
		}
		setKey(settings, "set", listNode(split...))
	}
	return all
}

func settingsInValues(values *yaml.Node) (all []helmSetting) {
	masked := map[string]any{}
	if plain, err := helmValue(values); err == nil {
		flattenValues((&redact.Secrets{}).Values(plain.(Values)), nil, masked)
	}
	eachScalar(values, nil, func(node *yaml.Node, path []string) {
		key := setKeyOf(path)
		all = append(all, helmSetting{node: node, key: key, named: masked[key] == redact.Mask})
	})
	return all
}

// flattenValues puts each leaf of Helm values under its key for --set.
func flattenValues(value any, path []string, into map[string]any) {
	switch typed := value.(type) {
	case Values:
		for key, child := range typed {
			flattenValues(child, append(slices.Clip(path), key), into)
		}
	case []any:
		for i, child := range typed {
			flattenValues(child, append(slices.Clip(path), fmt.Sprintf("[%d]", i)), into)
		}
	case nil:
	default:
		into[setKeyOf(path)] = value
	}
}

func namesCredential(keys ...string) bool {
	var value any = "x"
	for _, key := range slices.Backward(keys) {
		value = Values{key: value}
	}
	masked := map[string]any{}
	flattenValues((&redact.Secrets{}).Values(value.(Values)), nil, masked)
	return masked[setKeyOf(keys)] == redact.Mask
}
