package chart

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/download"
)

// Resolver turns references into charts.
//
// A reference is SOURCE, SOURCE@VERSION or a bare VERSION. SOURCE is a chart folder, a .tgz
// (a path or a URL), a folder of charts, oci://HOST/PATH[:TAG], http(s)://REPOSITORY/CHART, or
// ALIAS/CHART from the user's Helm repositories. VERSION is exact, a constraint, latest or *,
// N (the candidate), or N-k (the newest stable patch of the k-th minor line below it).
// Only N and an exact version can give the candidate itself.
// A reference may also be git:REF, git:REF:FOLDER or git:previous, in the candidate's repository.
type Resolver struct {
	// Dir is where relative paths start.
	Dir string
	// Charts is the SOURCE of bare versions. If it is empty, the candidate's source is used.
	Charts string
	// ByAppVersion makes N-k count lines of appVersion. Other versions are always the chart's.
	ByAppVersion bool
	// DependencyUpdate is Helm's flag: a chart folder that lacks a subchart gets them all anew, whatever its lock says.
	DependencyUpdate bool
	// Warn receives notes and warnings. It may be nil.
	Warn func(string)
}

// source is a place that holds versions of a chart.
type source interface {
	fmt.Stringer // The text has no credentials.
	list(ctx context.Context, want query) ([]entry, error)
}

// query is what a source needs to know to list its charts.
type query struct {
	name        string // A name chooses among several charts.
	appVersions bool   // Entries need their appVersion, even if that is slow.
	warn        func(format string, args ...any)
}

// entry is one version in a source, not yet loaded.
type entry struct {
	name, version, appVersion string
	created                   time.Time
	location                  string // This has no credentials.
	path                      string // Only a local chart has a path.
	load                      func(context.Context) (*Chart, error)
}

// oneChart is a source that names a single chart.
type oneChart struct{ chart *Chart }

func (s oneChart) String() string { return s.chart.Info.Source }

func (s oneChart) list(context.Context, query) ([]entry, error) {
	return []entry{entryOf(s.chart)}, nil
}

func entryOf(c *Chart) entry {
	return entry{
		name: c.Info.Name, version: c.Info.Version, appVersion: c.Info.AppVersion, location: c.Info.Source, path: c.path,
		load: func(context.Context) (*Chart, error) { return c, nil },
	}
}

// Resolve finds and loads the chart that ref names. The candidate is the chart being upgraded
// to, and nil when ref is the candidate's own.
func (r *Resolver) Resolve(ctx context.Context, ref string, candidate *Chart) (*Chart, error) {
	if revision, isGit := strings.CutPrefix(ref, gitPrefix); isGit && !strings.HasPrefix(revision, "//") {
		found, err := r.fromGit(ctx, revision, candidate)
		if err != nil {
			return nil, fmt.Errorf("chart %q: %w", ref, err)
		}
		found.Info.Ref = ref
		return found, nil
	}
	place, version := r.split(ref)
	shown := download.Redact(place)
	if place != "" && version != "" {
		shown += "@"
	}
	shown += version
	found, err := r.resolve(ctx, place, version, candidate)
	if err != nil {
		return nil, fmt.Errorf("chart %q: %w", shown, err)
	}
	resolved := *found
	resolved.Info.Ref = shown
	return &resolved, nil
}

func (r *Resolver) resolve(ctx context.Context, place, version string, candidate *Chart) (*Chart, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if place == "" && version == "" {
		return nil, errors.New("the reference is empty")
	}
	want, err := parseVersion(version)
	if err != nil {
		return nil, err
	}
	if want.relative && candidate == nil {
		return nil, fmt.Errorf("%s counts from the candidate, so the candidate cannot be named by it", version)
	}
	if want.relative && want.linesBack == 0 {
		return candidate, nil
	}

	var from source
	switch {
	case place != "":
		from, err = r.open(ctx, place)
	case r.Charts != "":
		from, err = r.open(ctx, r.Charts)
	case candidate != nil && candidate.siblings != nil:
		from = candidate.siblings
	default:
		err = errors.New("there is no place to look for this version: write SOURCE@VERSION")
	}
	if err != nil {
		return nil, err
	}
	single, isSingle := from.(oneChart)
	if isSingle && version == "" {
		return single.chart, nil
	}

	request := query{appVersions: r.ByAppVersion && want.relative, warn: r.warn}
	if candidate != nil {
		request.name = candidate.Info.Name
	}
	entries, err := from.list(ctx, request)
	if err != nil {
		return nil, err
	}
	found, err := newCatalog(from, entries, candidate, r).choose(ctx, want)
	if err == nil && !isSingle {
		found.siblings = from
	}
	return found, err
}

func (r *Resolver) split(ref string) (place, version string) {
	_, notVersion := parseVersion(ref)
	isVersion := notVersion == nil || relativeVersion.MatchString(ref)
	switch {
	case ref == "" || (isVersion && r.Charts != ""):
		return "", ref
	case r.exists(ref):
		return ref, ""
	case isVersion:
		return "", ref
	}
	at := strings.LastIndex(ref, "@")
	if at <= 0 || strings.ContainsAny(ref[at:], "/:") {
		return ref, "" // The @ belongs to credentials, a path or an OCI digest.
	}
	_, rest, isURL := strings.Cut(ref[:at], "://")
	if isURL && !strings.Contains(rest, "/") {
		return ref, ""
	}
	return ref[:at], ref[at+1:]
}

func (r *Resolver) open(ctx context.Context, place string) (source, error) {
	switch {
	case r.exists(place):
		return r.openLocal(ctx, r.absolute(place))
	case strings.Contains(place, "://"):
		return openRemote(ctx, place)
	}
	missing := fmt.Errorf("%s does not exist", r.absolute(place))
	alias, name, _ := strings.Cut(place, "/")
	if alias == "" || strings.HasPrefix(alias, ".") || name == "" || strings.Contains(name, "/") || isArchive(name) {
		return nil, missing
	}
	found, err := openAlias(alias, name)
	if err != nil {
		return nil, fmt.Errorf("%w, and %w", missing, err)
	}
	return found, nil
}

func openRemote(ctx context.Context, place string) (source, error) {
	switch {
	case strings.HasPrefix(place, "oci://"):
		return openRegistry(ctx, place)
	case download.IsHTTP(place):
		return openURL(ctx, place)
	}
	return nil, errors.New("a chart's URL must start with oci://, https:// or http://")
}

func (r *Resolver) absolute(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.Dir, path)
	}
	absolute, err := filepath.Abs(path)
	if err == nil {
		return absolute
	}
	return path
}

func (r *Resolver) exists(path string) bool {
	_, err := os.Stat(r.absolute(path))
	return err == nil || errors.Is(err, os.ErrPermission)
}

func (r *Resolver) warn(format string, args ...any) {
	if r.Warn != nil {
		r.Warn(fmt.Sprintf(format, args...))
	}
}
