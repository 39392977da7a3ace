package scenarios

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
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
	nodes := []*yaml.Node{root, valueAt(root, "from"), valueAt(root, "to")}
	nodes = append(nodes, overrideEntries(valueAt(root, overridesKey))...)
	if path := valueAt(root, "path"); path != nil {
		nodes = append(nodes, path.Content...)
	}
	for _, component := range cmp.Or(valueAt(root, componentsKey), listNode()).Content {
		nodes = append(nodes, component, valueAt(component, "from"), valueAt(component, "to"))
	}
	return slices.DeleteFunc(nodes, func(node *yaml.Node) bool { return node == nil || node.Kind != yaml.MappingNode })
}

// helmSetting is one Helm value in a scenario: a scalar under values, or one assignment under set.
type helmSetting struct {
	node *yaml.Node
	// prefix is "KEY=" for an assignment.
	key, prefix string
	// isVerbatim is true for an assignment in which a comma needs no escape.
	isVerbatim bool
}

func (s helmSetting) text() string { return s.node.Value[len(s.prefix):] }

func (s helmSetting) replace(text string) { *s.node = *textNode(s.prefix + text) }

var (
	// assignment is one of those that a --set joins with commas.
	assignment = regexp.MustCompile(`(?s)(?:\\.|[^=,\\])+=(?:\{(?:\\.|[^}\\])*\}|(?:\\.|[^,\\])*)`)
	escaped    = regexp.MustCompile(`(?s)\\(.)`)
)

// helmSettings lists every Helm value.
func helmSettings(root *yaml.Node) (all []helmSetting) {
	for _, settings := range allSettingsNodes(root) {
		if values := valueAt(settings, "values"); values != nil && values.Kind == yaml.MappingNode {
			eachScalar(values, nil, func(node *yaml.Node, path []string) {
				all = append(all, helmSetting{node: node, key: setKeyOf(path)})
			})
		}
		for _, key := range []string{"set", "setString", "setJSON", "setLiteral"} {
			all = append(all, assignmentsIn(valueAt(settings, key), key == "setJSON" || key == "setLiteral")...)
		}
	}
	return all
}

func assignmentsIn(list *yaml.Node, isVerbatim bool) (all []helmSetting) {
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	if !isVerbatim {
		splitAssignments(list)
	}
	for _, item := range list.Content {
		if key, _, assigns := strings.Cut(item.Value, "="); assigns && !strings.Contains(key, "{") {
			all = append(all, helmSetting{node: item, key: key, prefix: key + "=", isVerbatim: isVerbatim})
		}
	}
	return all
}

// splitAssignments gives each assignment of a flag an item of its own.
// An item of the scenario file stays as it is written, since a replay compares it with the file.
func splitAssignments(list *yaml.Node) {
	var split []*yaml.Node
	for _, item := range list.Content {
		parts := assignment.FindAllString(item.Value, -1)
		if item.Line > 0 || len(parts) < 2 || strings.Join(parts, ",") != item.Value {
			split = append(split, item)
		} else {
			split = append(split, textNodes(parts)...)
		}
	}
	list.Content = split
}
