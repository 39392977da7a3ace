package chart

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/midflight-dev/midflight/internal/download"
	"github.com/midflight-dev/midflight/internal/yamllimit"
)

// ciValues matches the values files that chart-testing installs a chart with.
const ciValues = "ci/*-values.yaml"

// readCIValues reads them from the folder, since a .helmignore often keeps them out of the chart.
func readCIValues(dir string) (map[string][]byte, error) {
	entries, _ := os.ReadDir(filepath.Join(dir, path.Dir(ciValues))) // Most charts have no such folder.
	files := map[string][]byte{}
	for _, entry := range entries {
		name := path.Join(path.Dir(ciValues), entry.Name())
		if matches, _ := path.Match(ciValues, name); !matches || entry.IsDir() {
			continue
		}
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		files[name], err = download.ReadAtMost(file, yamllimit.MaxBytes)
		file.Close()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return files, nil
}

// CIValues lists the chart's ci/*-values.yaml, in order.
func (c *Chart) CIValues() []string {
	names := slices.Collect(maps.Keys(c.ci))
	for _, file := range c.files {
		if matches, _ := path.Match(ciValues, file.Name); matches {
			names = append(names, file.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
