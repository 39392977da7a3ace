// Package chart finds Helm charts by reference, loads them and renders them.
package chart

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/action"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/results"
)

// Chart is one resolved chart, held in memory so that it cannot change during a run.
type Chart struct {
	// Info identifies the chart. Its Values are left empty.
	Info results.Release
	// Dir is the absolute path of the chart, if it is an unpacked folder.
	Dir string

	files    []*helmchart.File
	defaults helmvalues.Values
	path     string // This is its own folder or archive, if it is local.
	siblings source // Its other versions are here, if the place is known.
	// ci holds the values files under ci/ of a folder.
	ci []string
	// parsed holds the objects of each rendered file, by its text. Most come out alike in every render.
	parsed *sync.Map
	helm   Helm
}

func newChart(loaded *helmchart.Chart, location string) (*Chart, error) {
	if err := action.CheckDependencies(loaded, loaded.Metadata.Dependencies); err != nil {
		return nil, fmt.Errorf("%s lacks subcharts (run helm dependency build): %w", location, err)
	}
	digest, err := contentDigest(loaded)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	c := &Chart{files: loaded.Raw, parsed: &sync.Map{}, Info: results.Release{
		Source:     location,
		Name:       loaded.Name(),
		Version:    loaded.Metadata.Version,
		AppVersion: loaded.Metadata.AppVersion,
		Digest:     digest,
	}}
	// This puts each enabled subchart under its alias, and imports its values.
	if err := chartutil.ProcessDependenciesWithMerge(loaded, helmvalues.Values{}); err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	c.defaults, err = chartutil.CoalesceValues(loaded, helmvalues.Values{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return c, nil
}

// Empty stands for a release that a command deploys with no chart.
func Empty(name, version string) *Chart {
	return &Chart{Info: results.Release{Name: name, Version: version}, parsed: &sync.Map{}}
}

// WithFile returns the same chart with other content in one of its files.
func (c *Chart) WithFile(name string, content []byte) *Chart {
	changed := *c
	changed.files = slices.Clone(c.files)
	for i, file := range c.files {
		if file.Name == name {
			changed.files[i] = &helmchart.File{Name: name, Data: content}
		}
	}
	return &changed
}

// Unpack writes the chart's files into a folder.
func (c *Chart) Unpack(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range c.files {
		if err := root.MkdirAll(path.Dir(file.Name), 0o700); err != nil {
			return err
		}
		if err := root.WriteFile(file.Name, file.Data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func chartFromArchive(archive []byte, location string) (*Chart, error) {
	if err := checkArchiveAliases(archive); err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("%s is not a chart archive: %w", location, err)
	}
	return newChart(loaded, location)
}

// Load parses the chart anew, because Helm's actions change the chart they are given.
func (c *Chart) Load() (*helmchart.Chart, error) {
	files := make([]*loader.BufferedFile, len(c.files))
	for i, file := range c.files {
		files[i] = &loader.BufferedFile{Name: file.Name, Data: file.Data}
	}
	return loader.LoadFiles(files)
}

// Files returns a copy of every file, by its path in the chart.
func (c *Chart) Files() map[string][]byte {
	files := make(map[string][]byte, len(c.files))
	for _, file := range c.files {
		files[file.Name] = bytes.Clone(file.Data)
	}
	return files
}

// Mentions reports whether a text may be in one of the chart's files. A packed subchart is taken to have it.
func (c *Chart) Mentions(text string) bool {
	return slices.ContainsFunc(c.files, func(file *helmchart.File) bool {
		return isArchive(file.Name) || bytes.Contains(file.Data, []byte(text))
	})
}

// Defaults returns the chart's values, coalesced with those of the subcharts that they enable.
func (c *Chart) Defaults() helmvalues.Values { return helmvalues.Merge(c.defaults) }

// contentDigest hashes what survives helm package, which rewrites Chart.yaml and Chart.lock
// and unpacks subchart archives.
func contentDigest(c *helmchart.Chart) (string, error) {
	files := map[string][]byte{chartutil.SchemafileName: c.Schema}
	for _, file := range slices.Concat(c.Templates, c.Files) {
		files[file.Name] = file.Data
	}
	for _, file := range c.Raw {
		if file.Name == chartutil.ValuesfileName {
			files[file.Name] = file.Data
		}
	}
	var err error
	files[chartutil.ChartfileName], err = json.Marshal(c.Metadata)
	if err != nil {
		return "", err
	}
	if c.Lock != nil && c.Metadata.APIVersion == helmchart.APIVersionV2 {
		// The lock's time changes with every dependency update, so only its digest counts.
		files["Chart.lock"] = []byte(c.Lock.Digest)
	}
	for _, subchart := range c.Dependencies() {
		digest, err := contentDigest(subchart)
		if err != nil {
			return "", err
		}
		files["charts/"+digest] = nil
	}
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(hash, "%q %x\n", name, sha256.Sum256(files[name]))
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), nil
}
