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
	entries, err := chosen.siblings.list(ctx, query{name: chosen.Info.Name, appVersions: r.ByAppVersion, warn: func(string, ...any) {}})
	if err != nil {
		return history, err
	}
	if chosen != candidate && chosen.Info.Name == candidate.Info.Name && !slices.ContainsFunc(entries, func(e entry) bool { return samePath(e.path, candidate.path) }) {
		entries = append(entries, entryOf(candidate))
	}
	all := newCatalog(chosen.siblings, entries, candidate, r)
	for i, v := range all.versions {
		if counted, err := all.counted(v.entry); err == nil && counted.Prerelease() == "" && v.semver.Prerelease() == "" {
			history.Versions = append(history.Versions, counted.String())
		}
		// Build metadata makes another version, though semver's equality ignores it.
		same := func(other versioned) bool { return other.semver.String() == v.semver.String() }
		if twins := all.where(same); len(twins) > 1 && slices.IndexFunc(all.versions, same) == i {
			history.compare(ctx, chosen.siblings, twins)
		}
	}
	return history, ctx.Err()
}

func (h *History) compare(ctx context.Context, from source, twins []versioned) {
	version, digest := twins[0].version, ""
	for _, twin := range twins {
		loaded, err := twin.load(ctx)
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
		case twin.location == twins[0].location:
			h.Reused = append(h.Reused, Reuse{version, fmt.Sprintf("%s lists two archives of it", from)})
		default:
			h.Reused = append(h.Reused, Reuse{version, twins[0].location + " and " + twin.location})
		}
		return
	}
}

func (r *repository) digestsDiffer(ctx context.Context, version string) bool {
	var index repo.IndexFile
	if text, err := download.Get(ctx, r.client, r.base.JoinPath("index.yaml")); err != nil || yaml.Unmarshal(text, &index) != nil {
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
