package scenarios

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/suggest"
)

// The doubled braces keep clear of the ${NAME} that shell scripts in values and commands use.
var reference = regexp.MustCompile(`\$\{\{\s*([\w.-]+)\s*\}\}`)

// releaseVars are known only once the charts are resolved, so the planner fills them in.
var releaseVars = []string{"version", "appVersion", "chartDir", "release", "namespace"}

const longestExpansion = largestFile

// Expand replaces each ${{ name }} that vars holds, and leaves the others.
func Expand(text string, vars map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if value, known := vars[reference.FindStringSubmatch(match)[1]]; known {
			return value
		}
		return match
	})
}

// ExpandValues is Expand on every string in a tree of values. It returns a copy.
func ExpandValues(values Values, vars map[string]string) Values {
	return expandValue(values, vars).(Values)
}

func expandValue(value any, vars map[string]string) any {
	switch typed := value.(type) {
	case string:
		return Expand(typed, vars)
	case Values:
		out := make(Values, len(typed))
		for key, child := range typed {
			out[key] = expandValue(child, vars)
		}
		return out
	case []any:
		out := make([]any, len(typed))
		for i, child := range typed {
			out[i] = expandValue(child, vars)
		}
		return out
	}
	return value
}

// substitution fills in a scenario's variables. It works on parsed scalars, so a value can never become YAML.
type substitution struct {
	vars map[string]string
	// fromEnv collects what the environment supplied, which is treated as secret.
	fromEnv []string
	// expanded counts the bytes that have been filled in, with a charge for each reference.
	expanded int
}

// scope is which of the variables that are filled in later a part of a scenario may use.
type scope struct{ release, probe, journey bool }

// releaseKeys hold the settings that go with a release, which alone may use releaseVars.
var releaseKeys = append([]string{"vars", "values", "commands", "deploy"}, addedTo...)

func (s scope) under(key string) scope {
	return scope{
		release: s.release || slices.Contains(releaseKeys, key),
		journey: s.journey || (key == "journey" && !s.release),
		probe:   s.probe || (key == "probes" && !s.release),
	}
}

func (s *substitution) apply(node *yaml.Node, allowed scope) (_ *yaml.Node, err error) {
	out := *node
	if node.Kind == yaml.ScalarNode {
		text, err := s.fill(node.Value, allowed, nil)
		if err != nil {
			return nil, errorAt(node, "%v", err)
		}
		if text != node.Value {
			out.Value, out.Style = text, yaml.DoubleQuotedStyle
		}
		return &out, nil
	}
	out.Content = slices.Clone(node.Content)
	for i, child := range node.Content {
		switch {
		case node.Kind != yaml.MappingNode:
			out.Content[i], err = s.apply(child, allowed)
		case i%2 == 1:
			out.Content[i], err = s.apply(child, allowed.under(node.Content[i-1].Value))
		}
		if err != nil {
			return nil, err
		}
	}
	return &out, nil
}

// fill is given the variables whose values the text lies within, so that it can tell a cycle.
func (s *substitution) fill(text string, allowed scope, within []string) (string, error) {
	const chargePerReference = 64
	var out strings.Builder
	done := 0
	for _, at := range reference.FindAllStringSubmatchIndex(text, -1) {
		value, err := s.lookup(text[at[2]:at[3]], allowed, within)
		if err != nil {
			return "", err
		}
		out.WriteString(text[done:at[0]] + value)
		done = at[1]
		s.expanded += chargePerReference + len(value)
		if s.expanded > longestExpansion {
			return "", fmt.Errorf("variables expand to over %d MiB", longestExpansion>>20)
		}
	}
	return out.String() + text[done:], nil
}

func (s *substitution) lookup(name string, allowed scope, within []string) (string, error) {
	if variable, isEnv := strings.CutPrefix(name, "env."); isEnv {
		value, set := os.LookupEnv(variable)
		if !set {
			return "", fmt.Errorf("the environment variable %s is not set", variable)
		}
		// What stands for a --var counts as that did, or a replay would mask what its run did not.
		if !strings.HasPrefix(variable, variablePrefix+"VARS_") {
			s.fromEnv = append(s.fromEnv, value)
		}
		return value, nil
	}
	value, known := s.vars[name]
	switch {
	case slices.Contains(within, name):
		return "", fmt.Errorf("the variable %q refers to itself", name)
	case known:
		return s.fill(value, allowed, append(within, name))
	case name == idVar && allowed.probe:
	case allowed.journey: // It may be a captured value, which the journey's own check finds out.
	case !slices.Contains(releaseVars, name):
		names := append(slices.Collect(maps.Keys(s.vars)), releaseVars...)
		return "", fmt.Errorf("unknown variable %q; %s", name, suggest.Instead(name, names))
	case !allowed.release:
		return "", fmt.Errorf("%q belongs to a release, so only values, set, images, deploy and steps can use it", name)
	}
	return "${{ " + name + " }}", nil
}
