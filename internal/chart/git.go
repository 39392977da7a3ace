package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/git"
	"github.com/midflight-dev/midflight/internal/yamllimit"
)

const (
	gitPrefix = "git:"
	// fetchHistory is the advice for a clone that lacks what is asked of it.
	fetchHistory = "run git fetch --unshallow --tags, or give actions/checkout fetch-depth: 0"
)

// lineage is one chart in the history of a repository.
type lineage struct {
	git.Repository
	resolver *Resolver
	// candidate is nil if the chart is named by its path.
	candidate *Chart
	// folders are where the chart is or was, the likeliest first.
	folders []string
	widened bool
}

// revision is the chart as one commit has it.
type revision struct {
	name, folder string
	version      *semver.Version
}

// openLineage looks in the candidate's repository, or else in that of the resolver's folder.
func (r *Resolver) openLineage(candidate *Chart) (*lineage, error) {
	dir := r.absolute(".")
	if candidate != nil && candidate.path != "" {
		dir = cmp.Or(candidate.Dir, filepath.Dir(candidate.path))
	}
	repository, folder, err := git.Find(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	l := &lineage{Repository: repository, resolver: r, candidate: candidate}
	if candidate != nil && candidate.Dir != "" {
		l.folders = []string{folder}
	}
	return l, nil
}

// fromGit loads REF or REF:FOLDER.
func (r *Resolver) fromGit(ctx context.Context, text string, candidate *Chart) (*Chart, error) {
	name, folder, hasFolder := strings.Cut(text, ":")
	if name == "" || (candidate == nil && !hasFolder) {
		return nil, errors.New("write git:REF for an old release, or git:REF:FOLDER with the chart's path in the repository")
	}
	l, err := r.openLineage(candidate)
	if err != nil {
		return nil, err
	}
	if text == previousWord {
		found, err := l.previous(ctx)
		if err == nil && found == nil {
			err = fmt.Errorf("%s has no earlier release of %s", l.Root, candidate.Info.Name)
		}
		return found, err
	}
	if hasFolder {
		l.folders, l.widened = []string{path.Clean(folder)}, true
	}
	if _, err := l.commitOf(ctx, name); err != nil {
		return nil, err
	}
	found, err := l.at(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the chart is not in %s at %s; git:REF:FOLDER names its path there", l.Root, name)
	}
	return l.load(ctx, found[0])
}

func (l *lineage) commitOf(ctx context.Context, name string) (string, error) {
	commit, err := l.Commit(ctx, name)
	if err != nil || commit != "" {
		return commit, err
	}
	if isShallow, _ := l.IsShallow(ctx); isShallow {
		return "", fmt.Errorf("the shallow clone %s has no commit %q; %s", l.Root, name, fetchHistory)
	}
	return "", fmt.Errorf("%s has no tag, branch or commit %q", l.Root, name)
}

// at returns the chart at each of the revisions that has it. If none has, it looks where the chart was before it moved.
func (l *lineage) at(ctx context.Context, names ...string) (found []revision, _ error) {
	var objects []string
	for _, name := range names {
		for _, folder := range l.folders {
			objects = append(objects, name+":"+path.Join(folder, chartutil.ChartfileName))
		}
	}
	contents, err := l.Read(ctx, objects)
	if err != nil {
		return nil, err
	}
	for i, content := range contents {
		name, folder := names[i/len(l.folders)], l.folders[i%len(l.folders)]
		version, err := semver.NewVersion(parseMetadata(content).Version)
		if err == nil && (len(found) == 0 || found[len(found)-1].name != name) {
			found = append(found, revision{name, folder, version})
		}
	}
	if len(found) > 0 || l.widened {
		return found, nil
	}
	if err := l.widen(ctx); err != nil {
		return nil, err
	}
	return l.at(ctx, names...)
}

// widen adds the folders that had a chart of the candidate's name. It is put off since it walks the whole history.
func (l *lineage) widen(ctx context.Context) error {
	if l.widened {
		return nil
	}
	l.widened = true
	files, err := l.EverNamed(ctx, chartutil.ChartfileName)
	if err != nil {
		return err
	}
	objects := make([]string, len(files))
	for i, file := range files {
		objects[i] = file.Object
	}
	contents, err := l.Read(ctx, objects)
	var former []string
	for i, content := range contents {
		folder := path.Dir(files[i].Path)
		// A namesake that is still there, such as a test's fixture, is another chart.
		isAnother := l.candidate.Dir != "" && isChartFolder(filepath.Join(l.Root, folder))
		if parseMetadata(content).Name == l.candidate.Info.Name && !isAnother && !slices.Contains(former, folder) {
			former = append(former, folder)
		}
	}
	slices.SortStableFunc(former, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	l.folders = append(l.folders, former...)
	return err
}

// parseMetadata returns nothing for what is no Chart.yaml.
func parseMetadata(text []byte) (metadata helmchart.Metadata) {
	if yamllimit.CheckAliases(text) != nil || yaml.Unmarshal(text, &metadata) != nil {
		return helmchart.Metadata{}
	}
	return metadata
}

// load gives the chart a source that names its commit, by which a replay finds it again.
func (l *lineage) load(ctx context.Context, r revision) (*Chart, error) {
	commit, err := l.commitOf(ctx, r.name)
	if err != nil {
		return nil, err
	}
	checkout, err := l.CheckOut(ctx, commit)
	if err != nil {
		return nil, err
	}
	defer checkout.Close()
	loader := localLoader{resolver: l.resolver, prepare: checkout.Add}
	c, err := loader.load(ctx, filepath.Join(checkout.Root, r.folder), gitPrefix+commit+":"+r.folder)
	if err != nil {
		return nil, err
	}
	c.Info.Ref = gitPrefix + strings.TrimPrefix(r.name, tagsPrefix)
	return c, nil
}
