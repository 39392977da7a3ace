package scenarios

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// A written scenario withholds all of the user's own text, since nothing tells a credential from the rest.
// What the scenario file holds stays there (source.go). What a flag gave has no line, and is handled here.

// freeTextKeys hold text of the user's own. The other keys hold names, paths and numbers.
var freeTextKeys = []string{
	"values", "set", "vars", "headers", "body", "value", "expect", "run", "with", "update", "readBack", "env",
	"postRendererArgs", "setString", "setJSON", "setLiteral", "deploy", "hex", "journey",
}

// variablePrefix starts the name of each environment variable that stands for a flag.
const variablePrefix = "MIDFLIGHT_"

var (
	// userOrQuery matches the parts of a URL that can hold a credential.
	userOrQuery    = regexp.MustCompile(`://[^/\s]*@|\?.`)
	notInAVariable = regexp.MustCompile(`[^A-Z0-9]+`)
)

func isFreeText(path []string) bool {
	return slices.ContainsFunc(path, func(key string) bool { return slices.Contains(freeTextKeys, key) })
}

// couldBeCredential judges a scalar by its place and its form, and never by the name of its key.
func couldBeCredential(text string, path []string, secrets *redact.Secrets) bool {
	text = reference.ReplaceAllString(text, "")
	if !isFreeText(path) {
		return userOrQuery.MatchString(text) || secrets.Holds(text)
	}
	if path[0] == "vars" && strings.Contains(text, "/") && exists(text) {
		return false
	}
	return !redact.IsHarmless(text)
}

// maskFlagValues masks the Helm values that flags gave. A replay takes them as flags again.
func maskFlagValues(root *yaml.Node) {
	for _, setting := range helmSettings(root) {
		if setting.node.Line == 0 && !redact.IsHarmless(reference.ReplaceAllString(setting.text(), "")) {
			setting.replace(redact.Mask)
		}
	}
}

// moveFlagsToEnvironment replaces what flags gave by references to variables that are named after their places.
// It returns those variables.
func moveFlagsToEnvironment(root *yaml.Node, secrets *redact.Secrets) (variables []string) {
	prefixes := map[*yaml.Node]string{}
	for _, setting := range helmSettings(root) {
		prefixes[setting.node] = setting.prefix
	}
	eachScalar(root, nil, func(node *yaml.Node, path []string) {
		setting := helmSetting{node: node, prefix: prefixes[node]}
		isWithheld := setting.text() == redact.Mask || path[0] == sourceKey
		if node.Line > 0 || isWithheld || !couldBeCredential(setting.text(), path, secrets) {
			return
		}
		if setting.prefix != "" {
			path = []string{"set", setting.prefix}
		}
		name := notInAVariable.ReplaceAllString(strings.ToUpper(strings.Join(path, "_")), "_")
		name = variablePrefix + strings.Trim(name, "_")
		for slices.Contains(variables, name) {
			name += "_"
		}
		variables = append(variables, name)
		setting.replace("${{ env." + name + " }}")
	})
	return variables
}

// refuseMasks keeps a saved scenario from running with a mask in place of a value.
func refuseMasks(root *yaml.Node) error {
	if source := valueAt(root, sourceKey); valueAt(source, "digest") != nil {
		return errorAt(source, "values, headers and commands are not saved with a run; use midflight replay")
	}
	var first *yaml.Node
	var keys []string
	for _, setting := range helmSettings(cloneNode(root)) {
		if setting.text() != redact.Mask || slices.Contains(keys, setting.key) {
			continue
		}
		keys = append(keys, setting.key)
		if first == nil {
			first = setting.node
		}
	}
	if first == nil {
		return nil
	}
	const advice = "values are not saved with a run; give midflight replay --set or --values for %s"
	return errorAt(first, advice, strings.Join(keys, ", "))
}
