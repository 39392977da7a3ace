package scenarios

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// A written scenario holds no credential. A Helm value becomes a mask, which a replay fills from --set or --values.
// Any other becomes a reference to an environment variable that is named after its place.

// freeKeys hold text of the user's own. The others hold names and numbers, which a run records in the clear,
// and which would be lost to a Secret that holds a word such as "shop".
var freeKeys = []string{"vars", "headers", "body", "value", "expect", "run", "with", "update", "readBack", "env", "apply"}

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
		text := setting.plainText()
		isHelm[setting.node] = setting
		isSwitch := setting.node.Tag == "!!bool" || (setting.prefix != "" && slices.Contains([]string{"true", "false", "null"}, text))
		if hidden[setting.node] = !isSwitch && !isNull(setting.node) && h.holds(text, setting.named); hidden[setting.node] {
			texts[setting.key] = append(texts[setting.key], text)
		}
	}
	var before struct {
		path []string
		text string
	}
	eachScalar(root, nil, func(node *yaml.Node, path []string) {
		if _, done := isHelm[node]; done || isNull(node) {
			return
		}
		free := slices.IndexFunc(path, func(key string) bool { return slices.Contains(freeKeys, key) })
		if free >= 0 {
			key := path[len(path)-1]
			// In a patch: {name: DB_PASSWORD, value: ...}
			if key == "value" && slices.Equal(before.path, append(slices.Clone(path[:len(path)-1]), "name")) {
				key = before.text
			}
			// In a command: --password ...
			if path[free] == "run" && strings.HasPrefix(before.text, "-") && !strings.Contains(before.text, "=") {
				key = before.text
			}
			named := node.Tag != "!!bool" && (namesCredential(key) || slices.Contains(path[free:], "stringData"))
			hidden[node] = h.holds(node.Value, named) || h.assigns(node.Value)
		}
		hidden[node] = hidden[node] || credentialInURL(node.Value)
		before.path, before.text = path, node.Value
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
		isList := helm && setting.prefix != "" && strings.HasPrefix(setting.text(), "{")
		if helm && !flagsOnly && len(slices.Compact(texts[setting.key])) == 1 && !isList && !reference.MatchString(node.Value) {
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

// nameAndValue finds NAME=, "NAME": and --NAME in a command or a body.
var nameAndValue = regexp.MustCompile(`(?:([\w-]+)["']?\s*[=:]|(--[\w-]+)\s)\s*["']?(?:Bearer |Basic )?`)

// assigns reports whether a text gives a value of its own to a name that reads like a credential's.
func (h hider) assigns(text string) (found bool) {
	for _, at := range nameAndValue.FindAllStringSubmatchIndex(text, -1) {
		name, value := text[max(at[2], at[4]):max(at[3], at[5])], text[at[1]:]
		if value == "" || !namesCredential(name) {
			continue
		}
		if variable := reference.FindStringSubmatch(value); variable != nil && strings.HasPrefix(value, variable[0]) {
			h.secretVars[variable[1]] = true
		}
		found = found || value[0] != '$'
	}
	return found
}

// credentialInURL reports whether a text has a URL's password, or a credential in a query.
func credentialInURL(text string) bool {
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
