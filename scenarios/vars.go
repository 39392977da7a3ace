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
	steps   int
	// inProbe is true while a probe is being filled in, which alone may use idVar.
	inProbe bool
}

// releaseKeys hold the settings that go with a release, which alone may use releaseVars.
var releaseKeys = append([]string{"vars", "values"}, addedTo...)

func (s *substitution) apply(node *yaml.Node, perRelease bool) (*yaml.Node, error) {
	out := *node
	if node.Kind == yaml.ScalarNode {
		text, err := s.fill(node.Value, perRelease, nil)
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
		allowed := perRelease
		if node.Kind == yaml.MappingNode {
			if i%2 == 0 {
				continue
			}
			if node.Content[i-1].Value == "probes" && !perRelease && !s.inProbe {
				s.inProbe = true
				filled, err := s.apply(child, false)
				if out.Content[i], s.inProbe = filled, false; err != nil {
					return nil, err
				}
				continue
			}
			allowed = allowed || slices.Contains(releaseKeys, node.Content[i-1].Value)
		}
		var err error
		if out.Content[i], err = s.apply(child, allowed); err != nil {
			return nil, err
		}
	}
	return &out, nil
}

func (s *substitution) fill(text string, perRelease bool, within []string) (string, error) {
	var out strings.Builder
	done := 0
	for _, at := range reference.FindAllStringSubmatchIndex(text, -1) {
		value, err := s.lookup(text[at[2]:at[3]], perRelease, within)
		if err != nil {
			return "", err
		}
		out.WriteString(text[done:at[0]] + value)
		done = at[1]
		if s.steps += 64 + len(value); s.steps > longestExpansion {
			return "", fmt.Errorf("variables expand to over %d MiB", longestExpansion>>20)
		}
	}
	return out.String() + text[done:], nil
}

func (s *substitution) lookup(name string, perRelease bool, within []string) (string, error) {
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
		return s.fill(value, perRelease, append(within, name))
	case name == idVar && s.inProbe:
	case !slices.Contains(releaseVars, name):
		return "", fmt.Errorf("unknown variable %q; %s", name, suggest.Instead(name, append(slices.Collect(maps.Keys(s.vars)), releaseVars...)))
	case !perRelease:
		return "", fmt.Errorf("%q belongs to a release, so only values, set, images, before and after can use it", name)
	}
	return "${{ " + name + " }}", nil
}
