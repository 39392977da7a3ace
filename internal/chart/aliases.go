package chart

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/midflight-dev/midflight/internal/yamllimit"
)

// parsedOnLoad are the files whose aliases Helm's loader expands, with no limit on their size.
var parsedOnLoad = []string{chartutil.ValuesfileName, chartutil.ChartfileName, "Chart.lock", "requirements.yaml"}

// loadWithinLimits is Helm's loader, for a chart folder or archive whose aliases are within the limits.
func loadWithinLimits(location string) (*helmchart.Chart, error) {
	var err error
	if isChartFolder(location) {
		err = checkFolderAliases(location)
	} else {
		archive, _ := os.ReadFile(location) // The loader reports a file that cannot be read.
		err = checkArchiveAliases(archive)
	}
	if err != nil {
		return nil, err
	}
	return loader.Load(location)
}

// checkFolderAliases leaves what it cannot read to Helm's loader, which reports that in its own words.
func checkFolderAliases(dir string) error {
	subcharts, _ := fs.Glob(os.DirFS(dir), "charts/*")
	for _, name := range slices.Concat(parsedOnLoad, subcharts) {
		file := filepath.Join(dir, name)
		var err error
		if isChartFolder(file) {
			err = checkFolderAliases(file)
		} else {
			content, _ := os.ReadFile(file)
			err = checkFileAliases(name, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkArchiveAliases(archive []byte) error {
	files, _ := loader.LoadArchiveFiles(bytes.NewReader(archive)) // The loader reports a bad archive.
	for _, file := range files {
		if err := checkFileAliases(file.Name, file.Data); err != nil {
			return err
		}
	}
	return nil
}

func checkFileAliases(name string, content []byte) (err error) {
	switch {
	case slices.Contains(parsedOnLoad, path.Base(name)):
		err = yamllimit.CheckAliases(content)
	case isArchive(name) && path.Base(path.Dir(name)) == "charts":
		err = checkArchiveAliases(content)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
