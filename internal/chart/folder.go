package chart

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// searchDepth reaches the chart in trees/v1.2.0/charts/app.
const searchDepth = 4

// folder is a folder of charts, unpacked or archived.
type folder struct {
	dir      string
	resolver *Resolver
}

func (r *Resolver) openLocal(ctx context.Context, path string) (source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() && !isChartFolder(path) {
		return folder{path, r}, nil
	}
	c, err := r.loadLocal(ctx, path)
	if err != nil {
		return nil, err
	}
	c.siblings = folder{filepath.Dir(path), r}
	return oneChart{c}, nil
}

func (r *Resolver) loadLocal(ctx context.Context, path string) (*Chart, error) {
	c, err := localLoader{resolver: r}.load(ctx, path, path)
	if err != nil {
		return nil, err
	}
	c.path = path
	if isChartFolder(path) {
		c.Dir = path
	}
	return c, nil
}

func (f folder) String() string { return f.dir }

func (f folder) list(ctx context.Context, want query) ([]entry, error) {
	if _, err := os.ReadDir(f.dir); err != nil {
		return nil, err
	}
	byName := map[string][]entry{}
	for _, path := range findCharts(ctx, f.dir, searchDepth) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		metadata, err := readMetadata(path)
		if err != nil {
			// Skipping a damaged release in silence would shift N-1 to an older one.
			if want.name != "" && strings.HasPrefix(filepath.Base(path), want.name) {
				want.warn("skipped %s: %v", path, err)
			}
			continue
		}
		byName[metadata.Name] = append(byName[metadata.Name], entry{
			name: metadata.Name, version: metadata.Version, appVersion: metadata.AppVersion, location: path, path: path,
			load: func(ctx context.Context) (*Chart, error) { return f.resolver.loadLocal(ctx, path) },
		})
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if entries, ok := byName[want.name]; ok {
		return entries, nil
	}
	if len(byName) > 1 {
		maps.DeleteFunc(byName, func(_ string, entries []entry) bool { return !slices.ContainsFunc(entries, loads) })
	}
	names := slices.Sorted(maps.Keys(byName))
	switch {
	case len(names) == 0:
		return nil, fmt.Errorf("%s has no Chart.yaml, and no chart within %d levels below it", f, searchDepth)
	case len(names) == 1:
		if want.name != "" {
			want.warn("%s has no chart named %s: using %s", f, want.name, names[0])
		}
		return byName[names[0]], nil
	case want.name != "":
		return nil, fmt.Errorf("%s has no chart named %s; its charts: %s", f, want.name, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("%s holds several charts (%s): name the folder or archive of one", f, strings.Join(names, ", "))
}

func loads(e entry) bool {
	_, err := loadWithinLimits(e.path)
	return err == nil
}

func findCharts(ctx context.Context, dir string, depth int) []string {
	if depth == 0 || ctx.Err() != nil {
		return nil
	}
	children, _ := os.ReadDir(dir) // A folder that cannot be read is somebody else's.
	var paths []string
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		info, err := os.Stat(path) // Stat follows links.
		switch {
		case err != nil || strings.HasPrefix(child.Name(), "."):
		case info.Mode().IsRegular() && isArchive(path), info.IsDir() && isChartFolder(path):
			paths = append(paths, path)
		case info.IsDir():
			paths = append(paths, findCharts(ctx, path, depth-1)...)
		}
	}
	return paths
}

func readMetadata(path string) (*helmchart.Metadata, error) {
	if !isChartFolder(path) {
		loaded, err := loadWithinLimits(path)
		if err != nil {
			return nil, err
		}
		return loaded.Metadata, nil
	}
	metadata, err := chartutil.LoadChartfile(filepath.Join(path, chartutil.ChartfileName))
	if err != nil {
		return nil, err
	}
	if metadata.APIVersion == "" {
		metadata.APIVersion = helmchart.APIVersionV1 // Helm's loader assumes the same.
	}
	return metadata, metadata.Validate()
}

func isChartFolder(path string) bool {
	info, err := os.Stat(filepath.Join(path, chartutil.ChartfileName))
	return err == nil && info.Mode().IsRegular()
}

func isArchive(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}

func samePath(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
