package scenarios

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// A written scenario holds no credential. A Helm value becomes a mask, which a replay fills from --set or --values.
// Any other becomes a reference to an environment variable that is named after its place.

// eachScalar visits every value with its path, in which a list's index is a part such as [0].
func eachScalar(node *yaml.Node, path []string, visit func(*yaml.Node, []string)) {
	switch node.Kind {
	case yaml.MappingNode:
		for key, child := range pairs(node) {
			eachScalar(child, append(slices.Clip(path), key.Value), visit)
		}
	case yaml.SequenceNode:
		for i, child := range node.Content {
			eachScalar(child, append(slices.Clip(path), fmt.Sprintf("[%d]", i)), visit)
		}
	default:
		visit(node, path)
	}
}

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

// freeKeys hold text of the user's own. The others hold names and numbers, which a run records in the clear,
// and which would be lost to a Secret that holds a word such as "shop".
var freeKeys = []string{"vars", "headers", "body", "value", "expect", "run", "with", "env", "apply"}

var notInAVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// hider finds the credentials in a leg's YAML.
type hider struct {
	secrets *redact.Secrets
	vars    map[string]string
	// secretVars are those that a credential is made from.
	secretVars map[string]bool
}

// hideCredentials returns the environment variables that it made the scenario need.
// With flagsOnly it leaves alone what the user's own file holds, and writes no mask.
func hideCredentials(root *yaml.Node, secrets *redact.Secrets, vars map[string]string, flagsOnly bool) (variables []string) {
	h := hider{secrets, vars, map[string]bool{}}
	isHelm := map[*yaml.Node]helmSetting{}
	hidden := map[*yaml.Node]bool{}
	texts := map[string][]string{}
	for _, setting := range helmSettings(root) {
		text := setting.text()
		if setting.prefix != "" {
			text = escaped.ReplaceAllString(text, "$1")
		}
		isHelm[setting.node] = setting
		isSwitch := setting.node.Tag == "!!bool" || (setting.prefix != "" && slices.Contains([]string{"true", "false", "null"}, text))
		if hidden[setting.node] = !isSwitch && !isNull(setting.node) && h.holds(text, setting.named); hidden[setting.node] {
			texts[setting.key] = append(texts[setting.key], text)
		}
	}
	eachScalar(root, nil, func(node *yaml.Node, path []string) {
		if _, done := isHelm[node]; done || isNull(node) {
			return
		}
		header := len(path) == 4 && path[0] == "streams" && path[2] == "headers"
		if slices.ContainsFunc(path, func(key string) bool { return slices.Contains(freeKeys, key) }) {
			hidden[node] = h.holds(node.Value, header && namesCredential(path[3]))
		}
		hidden[node] = hidden[node] || h.inURL(node.Value)
	})
	eachScalar(root, nil, func(node *yaml.Node, path []string) {
		if len(path) == 2 && path[0] == "vars" && !isNull(node) {
			hidden[node] = hidden[node] || h.holds(node.Value, h.secretVars[path[1]] || namesCredential(path[1]))
		}
		if !hidden[node] || (flagsOnly && node.Line > 0) {
			return
		}
		setting, helm := isHelm[node]
		// One --set cannot give two releases different values, and a mask stands for one value.
		if helm && !flagsOnly && len(slices.Compact(texts[setting.key])) == 1 && !strings.Contains(setting.text(), "{") {
			setting.replace(redact.Mask)
			return
		}
		name := "MIDFLIGHT_" + strings.Trim(notInAVariable.ReplaceAllString(strings.ToUpper(strings.Join(path, "_")+"_"+setting.prefix), "_"), "_")
		for slices.Contains(variables, name) {
			name += "_"
		}
		variables = append(variables, name)
		helmSetting{node: node, prefix: setting.prefix}.replace("${{ env." + name + " }}")
	})
	return variables
}

// holds reports whether the part of a text that is not a reference is, or has, a credential.
func (h hider) holds(text string, named bool) bool {
	references := reference.FindAllStringSubmatch(text, -1)
	whole := named || h.secrets.Text(Expand(text, h.vars)) == redact.Mask
	fromEnv := false
	for _, match := range references {
		h.secretVars[match[1]] = h.secretVars[match[1]] || whole
		fromEnv = fromEnv || strings.HasPrefix(match[1], "env.")
	}
	literals := reference.Split(text, -1)
	return (whole && !fromEnv && strings.Join(literals, "") != "") ||
		slices.ContainsFunc(literals, func(literal string) bool { return h.secrets.Text(literal) != literal })
}

// inURL reports whether a text has a URL's password, or a credential in a query.
func (h hider) inURL(text string) bool {
	own := &redact.Secrets{}
	bare := reference.ReplaceAllString(text, "")
	if _, query, has := strings.Cut(bare, "?"); has {
		own.AddURL(&url.URL{RawQuery: query})
	}
	return own.Text(bare) != bare
}

// refuseMasks keeps a saved scenario from running with a mask in place of a value.
func refuseMasks(root *yaml.Node) error {
	var first *yaml.Node
	var keys []string
	for _, setting := range helmSettings(cloneNode(root)) {
		if setting.text() == redact.Mask && !slices.Contains(keys, setting.key) {
			if keys = append(keys, setting.key); first == nil {
				first = setting.node
			}
		}
	}
	if first == nil {
		return nil
	}
	return errorAt(first, "credentials are not saved with a run; give midflight replay --set or --values for %s", strings.Join(keys, ", "))
}
