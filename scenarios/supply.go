package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/download"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// suppliedValue is one Helm value, in the forms that values and set each need.
type suppliedValue struct {
	node    *yaml.Node
	setText string
}

var (
	// wholeNumber is what Helm's --set takes for one.
	wholeNumber  = regexp.MustCompile(`^(0|-?[1-9]\d{0,14})$`)
	escapeForSet = strings.NewReplacer(`\`, `\\`, ",", `\,`, "{", `\{`)
)

// valuesByKey flattens a layer, with keys as --set writes them.
func valuesByKey(layer Layer) map[string]suppliedValue {
	values := map[string]suppliedValue{}
	eachScalar(valueNode(layer.Values, &yaml.Node{}), nil, func(node *yaml.Node, path []string) {
		values[setKeyOf(path)] = suppliedValue{node, escapeForSet.Replace(node.Value)}
	})
	for _, set := range layer.Set {
		for _, part := range assignment.FindAllString(set, -1) {
			key, text, _ := strings.Cut(part, "=")
			node := textNode(escaped.ReplaceAllString(text, "$1"))
			if wholeNumber.MatchString(text) {
				node.Tag = "!!int"
			}
			values[key] = suppliedValue{node, text}
		}
	}
	return values
}

// replaceMissingFiles puts the given files, in order, in place of the values files that are gone. It returns the rest.
func replaceMissingFiles(root *yaml.Node, dir string, given []string) []string {
	for _, settings := range allSettingsNodes(root) {
		files := valueAt(settings, "valuesFiles")
		if files == nil {
			continue
		}
		for _, file := range items(files) {
			isThere := download.IsHTTP(file.Value) || exists(within(dir, file.Value))
			if len(given) == 0 || reference.MatchString(file.Value) || isThere {
				continue
			}
			if path, err := filepath.Abs(given[0]); err == nil {
				*file, given = *literal(root, textNode(path)), given[1:]
			}
		}
	}
	return given
}

func (r Replay) supplied(major int) (map[string]suppliedValue, error) {
	values := map[string]suppliedValue{}
	for _, file := range r.Values {
		layer, err := readValues(file, major)
		if err != nil {
			return nil, fmt.Errorf("--values: %w", err)
		}
		maps.Copy(values, valuesByKey(layer))
	}
	for _, set := range r.Set {
		if set == "" || strings.Join(assignment.FindAllString(set, -1), ",") != set {
			return nil, errors.New(`--set takes KEY=VALUE, with \, for a comma in a value`)
		}
	}
	maps.Copy(values, valuesByKey(Layer{Set: r.Set}))
	return values, nil
}

// fillMasks puts each supplied value where its mask is, and so only in the releases that had it.
// It returns those that had no mask.
func (r Replay) fillMasks(root *yaml.Node) (unused map[string]suppliedValue, err error) {
	helm := cmp.Or(valueAt(valueAt(root, "helm"), "version"), textNode("")).Value
	supplied, err := r.supplied(majorOf(cmp.Or(r.Helm, helm)))
	if err != nil {
		return nil, err
	}
	unused = maps.Clone(supplied)
	for _, setting := range helmSettings(root) {
		given, isGiven := supplied[setting.key]
		if !isGiven || setting.text() != redact.Mask {
			continue
		}
		if setting.prefix == "" {
			*setting.node = *literal(root, cloneNode(given.node))
		} else if setting.isVerbatim {
			setting.replace(literal(root, textNode(given.node.Value)).Value)
		} else {
			setting.replace(literal(root, textNode(given.setText)).Value)
		}
		delete(unused, setting.key)
	}
	return unused, nil
}

// alreadyHas lets a replay be given all of the first run's flags again, and refuses any other value.
func (l *Leg) alreadyHas(supplied map[string]suppliedValue) error {
	if len(supplied) == 0 {
		return nil
	}
	for _, layer := range l.layers() {
		for key, value := range valuesByKey(layer) {
			if given, isGiven := supplied[key]; isGiven && given.node.Value == value.node.Value {
				delete(supplied, key)
			}
		}
	}
	if len(supplied) == 0 {
		return nil
	}
	return fmt.Errorf("the values would not be the same: --set and --values may only supply what was masked, "+
		"and they change %s", strings.Join(slices.Sorted(maps.Keys(supplied)), ", "))
}
