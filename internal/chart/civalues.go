package chart

import (
	"os"
	"path"
	"path/filepath"
	"slices"
)

// ciValues matches the values files that chart-testing installs a chart with.
const ciValues = "ci/*-values.yaml"

// findCIValues looks in the folder, since a .helmignore often keeps them out of the chart.
func findCIValues(dir string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, path.Dir(ciValues))) // Most charts have no such folder.
	for _, entry := range entries {
		name := path.Join(path.Dir(ciValues), entry.Name())
		if matches, _ := path.Match(ciValues, name); matches && !entry.IsDir() {
			names = append(names, name)
		}
	}
	return names
}

// CIValues lists the chart's ci/*-values.yaml, in order.
func (c *Chart) CIValues() []string {
	names := slices.Clone(c.ci)
	for _, file := range c.files {
		if matches, _ := path.Match(ciValues, file.Name); matches {
			names = append(names, file.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
