package scenarios

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// override stands in a file for --values and the flags of the --set family.
type override struct {
	ValuesFiles []string `yaml:"valuesFiles"`
	Values      Values   `yaml:"values"`
	Set         []string `yaml:"set"`
	SetString   []string `yaml:"setString"`
	SetJSON     []string `yaml:"setJSON"`
	SetFile     []string `yaml:"setFile"`
	SetLiteral  []string `yaml:"setLiteral"`
}

// layer leaves out the values files. The paths of setFile start at dir.
func (o override) layer(dir string) Layer {
	return Layer{
		Values: o.Values, Set: o.Set, SetString: o.SetString, SetJSON: o.SetJSON, SetLiteral: o.SetLiteral,
		SetFile: filesFrom(dir, o.SetFile),
	}
}

// filesFrom gives each KEY=PATH an absolute path.
func filesFrom(dir string, assignments []string) (absolute []string) {
	for _, text := range assignments {
		parts := assignment.FindAllString(text, -1)
		if strings.Join(parts, ",") != text {
			absolute = append(absolute, text) // Helm says what is wrong with it.
			continue
		}
		for _, part := range parts {
			key, path, _ := strings.Cut(part, "=")
			if !filepath.IsAbs(path) {
				path = escapeForSet.Replace(dir) + string(filepath.Separator) + path
			}
			absolute = append(absolute, key+"="+path)
		}
	}
	return absolute
}

func (f Flags) assignments() override {
	return override{Set: f.Set, SetString: f.SetString, SetJSON: f.SetJSON, SetFile: f.SetFile, SetLiteral: f.SetLiteral}
}

// readOverrides reads the file's own, and then the flags'.
func (f Flags) readOverrides(leg *Leg, cwd string) error {
	for _, entry := range leg.unread {
		for _, path := range entry.ValuesFiles {
			layer, err := readValues(within(leg.dir, path), leg.Helm.Major())
			if err != nil {
				return leg.Errorf(overridesKey, "%w", err)
			}
			leg.overrides = append(leg.overrides, layer)
		}
		leg.overrides = append(leg.overrides, entry.layer(leg.dir))
	}
	for _, path := range f.Values {
		layer, err := readValues(path, leg.Helm.Major())
		if err != nil {
			return fmt.Errorf("--values: %w", err)
		}
		leg.overrides, leg.written.flagFiles = append(leg.overrides, layer), append(leg.written.flagFiles, layer)
	}
	leg.overrides = append(leg.overrides, f.assignments().layer(cwd))
	return nil
}

// assignmentsNode is the entry of overrides for the flags of the --set family, or nil if none was given.
func (f Flags) assignmentsNode(root *yaml.Node, cwd string) *yaml.Node {
	entry := f.assignments()
	entry.SetFile = filesFrom(cwd, entry.SetFile)
	node := encode(reflect.ValueOf(entry))
	if len(node.Content) == 0 {
		return nil
	}
	return literal(root, node)
}
