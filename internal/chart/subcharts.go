package chart

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/midflight-dev/midflight/internal/download"
)

// deepestSubchart stops charts that name one another by file://.
const deepestSubchart = 8

// fetchedSubcharts holds a *Chart for each repository, name and version.
var fetchedSubcharts sync.Map

// localLoader loads a chart from disk, and adds in memory the subcharts that it lacks.
// Helm's own dependency manager writes into the chart, and refuses a locked repository that was never added.
type localLoader struct {
	resolver *Resolver
	// prepare puts a folder on disk before it is read. It may be nil.
	prepare func(ctx context.Context, dir string) error
	depth   int
}

// load reads the chart at a location, and gives it another as its source.
func (l localLoader) load(ctx context.Context, location, shown string) (*Chart, error) {
	if l.prepare != nil {
		if err := l.prepare(ctx, location); err != nil {
			return nil, err
		}
	}
	loaded, err := loadWithinLimits(location)
	if err == nil && isChartFolder(location) {
		loaded, err = l.withSubcharts(ctx, loaded, location)
	}
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", shown, err)
	}
	c, err := newChart(loaded, shown)
	if err == nil && isChartFolder(location) {
		c.ci = findCIValues(location)
	}
	return c, err
}

// withSubcharts does as helm dependency build for those that are missing. With DependencyUpdate it does as Helm's
// flag: if any is missing, all are fetched anew, and the lock is ignored.
func (l localLoader) withSubcharts(ctx context.Context, c *helmchart.Chart, dir string) (*helmchart.Chart, error) {
	wanted := slices.DeleteFunc(slices.Clone(c.Metadata.Dependencies), func(d *helmchart.Dependency) bool {
		return d.Repository == ""
	})
	missing := slices.DeleteFunc(slices.Clone(wanted), func(d *helmchart.Dependency) bool {
		return slices.ContainsFunc(c.Dependencies(), func(has *helmchart.Chart) bool { return has.Name() == d.Name })
	})
	if len(missing) == 0 {
		return c, nil
	}
	lock, raw := c.Lock, c.Raw
	if l.resolver.DependencyUpdate {
		lock, missing = nil, wanted
		raw = slices.DeleteFunc(slices.Clone(raw), func(file *helmchart.File) bool { return isReplaced(file, wanted) })
	}
	files := buffered("", raw)
	var added []string
	for _, dependency := range missing {
		subchart, err := l.subchart(ctx, dependency, lock, dir)
		if err != nil {
			return nil, fmt.Errorf("subchart %s: %w", dependency.Name, err)
		}
		// Two aliases may share one subchart.
		if folder := "charts/" + dependency.Name + "-" + subchart.Info.Version; !slices.Contains(added, folder) {
			added, files = append(added, folder), append(files, buffered(folder, subchart.files)...)
			l.resolver.warn("subchart of %s %s: %s %s, from %s", c.Name(), c.Metadata.Version, dependency.Name,
				subchart.Info.Version, download.Redact(dependency.Repository))
		}
	}
	return loader.LoadFiles(files)
}

func buffered(folder string, files []*helmchart.File) (all []*loader.BufferedFile) {
	for _, file := range files {
		all = append(all, &loader.BufferedFile{Name: path.Join(folder, file.Name), Data: file.Data})
	}
	return all
}

// isReplaced reports whether a file is the archive of a subchart that is to be fetched.
func isReplaced(file *helmchart.File, fetched []*helmchart.Dependency) bool {
	if path.Dir(file.Name) != "charts" || !isArchive(file.Name) {
		return false
	}
	packed, err := chartFromArchive(file.Data, file.Name)
	return err == nil && slices.ContainsFunc(fetched, func(d *helmchart.Dependency) bool {
		return d.Name == packed.Info.Name
	})
}

func (l localLoader) subchart(ctx context.Context, d *helmchart.Dependency, lock *helmchart.Lock, dir string) (
	*Chart, error,
) {
	fits, err := semver.NewConstraint(d.Version)
	if err != nil {
		return nil, fmt.Errorf("its version %q is no version or range: %w", d.Version, err)
	}
	if location, isLocal := strings.CutPrefix(d.Repository, "file://"); isLocal {
		if !filepath.IsAbs(location) {
			location = filepath.Join(dir, location)
		}
		return l.localSubchart(ctx, location, d, fits)
	}
	version := d.Version
	if lock != nil {
		i := slices.IndexFunc(lock.Dependencies, func(locked *helmchart.Dependency) bool {
			return locked != nil && locked.Name == d.Name && satisfies(locked.Version, fits)
		})
		if i < 0 {
			return nil, fmt.Errorf("the chart's lock file has no version of it that fits %s; "+
				"run helm dependency update, or give --dependency-update", d.Version)
		}
		version = lock.Dependencies[i].Version
	}
	return l.resolver.fetchSubchart(ctx, d, version)
}

func (l localLoader) localSubchart(
	ctx context.Context, location string, d *helmchart.Dependency, fits *semver.Constraints,
) (*Chart, error) {
	if l.depth++; l.depth > deepestSubchart {
		return nil, fmt.Errorf("subcharts are over %d deep; does one name its parent?", deepestSubchart)
	}
	c, err := l.load(ctx, location, d.Repository)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no chart at %s", d.Repository)
	}
	if err == nil && !satisfies(c.Info.Version, fits) {
		err = fmt.Errorf("%s has version %s, which does not fit %s", d.Repository, c.Info.Version, d.Version)
	}
	return c, err
}

func satisfies(version string, constraint *semver.Constraints) bool {
	parsed, err := semver.NewVersion(version)
	return err == nil && constraint.Check(parsed)
}

// fetchSubchart remembers what it fetched, since both releases and every leg are likely to want the same.
func (r *Resolver) fetchSubchart(ctx context.Context, d *helmchart.Dependency, version string) (*Chart, error) {
	key := [3]string{d.Repository, d.Name, version}
	if known, isKnown := fetchedSubcharts.Load(key); isKnown {
		return known.(*Chart), nil
	}
	from, err := openDependency(ctx, d)
	if err != nil {
		return nil, err
	}
	want, err := parseVersion(version)
	if err != nil {
		return nil, err
	}
	entries, err := from.list(ctx, query{name: d.Name, warn: r.warn})
	if err != nil {
		return nil, err
	}
	c, err := newCatalog(from, entries, nil, &Resolver{}).choose(ctx, want)
	if err == nil {
		fetchedSubcharts.Store(key, c)
	}
	return c, err
}

func openDependency(ctx context.Context, d *helmchart.Dependency) (source, error) {
	for _, prefix := range []string{"@", "alias:"} {
		if alias, isAlias := strings.CutPrefix(d.Repository, prefix); isAlias {
			return openAlias(alias, d.Name)
		}
	}
	if !strings.Contains(d.Repository, "://") {
		return nil, fmt.Errorf("its repository %q is no URL; write @NAME for one that Helm knows", d.Repository)
	}
	return openRemote(ctx, strings.TrimSuffix(d.Repository, "/")+"/"+d.Name)
}
