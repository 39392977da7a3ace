package scenarios

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/suggest"
)

// mostCells bounds the legs that matrices make, since each takes a cluster and a minute or more.
const mostCells = 256

// matrixAxes are in the order in which they appear in a leg's name, however the file orders them.
var matrixAxes = []string{"from", "kubernetes", "values"}

var notInAName = regexp.MustCompile(`[^-A-Za-z0-9.]+`)

// choice is one entry of an axis: a part of a name, and settings to lay over a leg.
type choice struct {
	name     string
	settings *yaml.Node
}

// multiply replaces each leg that has a matrix by a leg for each of its cells.
func multiply(legs []legNode, flags Flags) ([]legNode, error) {
	var all []legNode
	made, names := 0, map[string]bool{}
	for _, leg := range legs {
		matrix := take(leg.root, matrixKey)
		axes, err := readMatrix(matrix, flags)
		if err != nil {
			return nil, err
		}
		cells := []legNode{leg}
		for _, axis := range axes {
			if made+len(cells)*len(axis) > mostCells {
				return nil, errorAt(matrix, "the matrix makes more than %d legs", mostCells)
			}
			cells = cross(cells, axis)
		}
		if len(axes) > 0 {
			made += len(cells)
		}
		for _, cell := range cells {
			if names[cell.name] {
				return nil, errorAt(cmp.Or(matrix, leg.root), "with the matrix, there are two legs named %q", cell.name)
			}
			all = append(all, cell)
			names[cell.name] = true
		}
	}
	return all, nil
}

func cross(legs []legNode, axis []choice) (cells []legNode) {
	for _, leg := range legs {
		for _, each := range axis {
			name := strings.TrimPrefix(leg.name+"_"+each.name, "_")
			cells = append(cells, legNode{name: name, base: leg.base, root: overlay(leg.root, each.settings, atRoot)})
		}
	}
	return cells
}

func readMatrix(matrix *yaml.Node, flags Flags) (axes [][]choice, err error) {
	if matrix == nil {
		return nil, nil
	}
	if err := needMapping(matrix, matrixKey); err != nil {
		return nil, err
	}
	for key := range pairs(matrix) {
		if !slices.Contains(matrixAxes, key.Value) {
			return nil, errorAt(key, "unknown key %q in matrix; %s", key.Value, suggest.Instead(key.Value, matrixAxes))
		}
	}
	for _, name := range matrixAxes {
		node := valueAt(matrix, name)
		var axis []choice
		switch {
		// With --from, every entry would run the same chart under the name of another.
		case node == nil, name == "from" && flags.From != "":
			continue
		case name == "from":
			axis, err = listAxis(node, name, "from.chart")
		case name == "kubernetes":
			axis, err = listAxis(node, name, "cluster.kubernetes")
		default:
			axis, err = valuesAxis(node)
		}
		if err != nil {
			return nil, err
		}
		if len(axis) == 0 {
			return nil, errorAt(node, "matrix.%s needs at least one entry", name)
		}
		axes = append(axes, axis)
	}
	return axes, nil
}

func listAxis(node *yaml.Node, axis, setting string) (choices []choice, err error) {
	if node.Kind == yaml.MappingNode {
		return nil, errorAt(node, "matrix.%s needs a list, found %s", axis, describe(node))
	}
	for _, item := range items(node) {
		// Only the last part of a path or a URL, which leaves out its credentials.
		name, _, _ := strings.Cut(item.Value, "?")
		name = strings.TrimRight(name, "/")
		name = strings.Trim(notInAName.ReplaceAllString(name[strings.LastIndex(name, "/")+1:], "-"), "-.")
		if item.Kind != yaml.ScalarNode || isNull(item) || name == "" {
			return nil, errorAt(item, "matrix.%s needs versions, found %s", axis, describe(item))
		}
		outer, inner, _ := strings.Cut(setting, ".")
		choices = append(choices, choice{name, underKey(outer, underKey(inner, item))})
	}
	return choices, nil
}

func valuesAxis(node *yaml.Node) (choices []choice, err error) {
	if err := needMapping(node, "matrix.values"); err != nil {
		return nil, err
	}
	for name, values := range pairs(node) {
		if !plainName.MatchString(name.Value) {
			return nil, errorAt(name, "values in a matrix need a name of letters, digits, dots, dashes and underscores")
		}
		if err := needMapping(values, "matrix.values."+name.Value); err != nil {
			return nil, err
		}
		choices = append(choices, choice{name.Value, underKey("values", values)})
	}
	return choices, nil
}
