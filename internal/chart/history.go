package chart

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/repo"
	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/download"
)

// History is what the place that a chart came from says of all its versions.
type History struct {
	// Versions are the stable ones, as N-k counts them: by version or by appVersion.
	Versions []string
	Reused   []Reuse
	// Unread are the versions that could not be compared.
	Unread []error
}

// Reuse is one version with two contents.
type Reuse struct {
	Version string
	// Where says where the two are, such as "A and B".
	Where string
}

// History lists the source from which this resolver chose a chart, and compares all that share a version there,
// the candidate included. It is empty for a chart that was named by its own path, whose neighbours may be anything.
func (r *Resolver) History(ctx context.Context, chosen, candidate *Chart) (History, error) {
	var history History
	if chosen.siblings == nil || chosen.Info.Ref == "N" || samePath(r.absolute(chosen.Info.Ref), chosen.path) {
		return history, nil
	}
	want := query{name: chosen.Info.Name, appVersions: r.ByAppVersion, warn: func(string, ...any) {}}
	entries, err := chosen.siblings.list(ctx, want)
	if err != nil {
		return history, err
	}
	isCandidate := func(e entry) bool { return samePath(e.path, candidate.path) }
	if chosen != candidate && chosen.Info.Name == candidate.Info.Name && !slices.ContainsFunc(entries, isCandidate) {
		entries = append(entries, entryOf(candidate))
	}
	all := newCatalog(chosen.siblings, entries, candidate, r)
	for i, v := range all.versions {
		counted, err := all.counted(v.entry)
		if err == nil && counted.Prerelease() == "" && v.semver.Prerelease() == "" {
			history.Versions = append(history.Versions, counted.String())
		}
		// Build metadata makes another version, though semver's equality ignores it.
		same := func(other versioned) bool { return other.semver.String() == v.semver.String() }
		copies := all.where(same)
		if len(copies) > 1 && slices.IndexFunc(all.versions, same) == i {
			history.compare(ctx, chosen.siblings, copies)
		}
	}
	return history, ctx.Err()
}

func (h *History) compare(ctx context.Context, from source, copies []versioned) {
	version, digest := copies[0].version, ""
	for _, listed := range copies {
		loaded, err := listed.load(ctx)
		index, isIndex := from.(*repository)
		switch {
		// Publishing again often overwrites the archive, and leaves the index as the only witness.
		case err != nil && isIndex && index.digestsDiffer(ctx, version):
			h.Reused = append(h.Reused, Reuse{version, fmt.Sprintf("the index of %s lists it with different digests", from)})
		case err != nil:
			h.Unread = append(h.Unread, fmt.Errorf("version %s: %w", version, err))
		case digest == "" || digest == loaded.Info.Digest:
			digest = loaded.Info.Digest
			continue
		case listed.location == copies[0].location:
			h.Reused = append(h.Reused, Reuse{version, fmt.Sprintf("%s lists two archives of it", from)})
		default:
			h.Reused = append(h.Reused, Reuse{version, copies[0].location + " and " + listed.location})
		}
		return
	}
}

func (r *repository) digestsDiffer(ctx context.Context, version string) bool {
	var index repo.IndexFile
	text, err := download.Get(ctx, r.client, r.base.JoinPath("index.yaml"))
	if err != nil || yaml.Unmarshal(text, &index) != nil {
		return false
	}
	digests := map[string]bool{}
	for _, listed := range index.Entries[r.chart] {
		if listed != nil && listed.Metadata != nil && !listed.Removed && listed.Version == version && listed.Digest != "" {
			digests[listed.Digest] = true
		}
	}
	return len(digests) > 1
}
