package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/midflight-dev/midflight/internal/git"
)

const (
	previousWord = "previous"
	tagsPrefix   = "refs/tags/"
)

// Previous chooses the release that comes before the candidate, says why, and returns a reference to it.
// It returns none for a first release.
func (r *Resolver) Previous(ctx context.Context, candidate *Chart) (string, error) {
	history, notInGit := r.openLineage(candidate)
	if notInGit != nil && !errors.Is(notInGit, git.ErrNoRepository) {
		return "", notInGit
	}
	inGit := notInGit == nil && candidate.path != ""
	if candidate.Dir == "" || !inGit {
		version, err := r.previousSibling(ctx, candidate)
		if version != "" || err != nil || !inGit {
			return version, err
		}
	}
	found, err := history.previous(ctx)
	if err != nil || found == nil {
		return "", err
	}
	return found.Info.Ref, nil
}

// previousSibling returns the highest lower version where the candidate came from, if there is one.
func (r *Resolver) previousSibling(ctx context.Context, candidate *Chart) (string, error) {
	own, err := semver.NewVersion(candidate.Info.Version)
	if err != nil || candidate.siblings == nil {
		return "", err
	}
	entries, err := candidate.siblings.list(ctx, query{name: candidate.Info.Name, warn: r.warn})
	lower := newCatalog(candidate.siblings, entries, candidate, r).where(func(v versioned) bool {
		return v.semver.LessThan(own) && (v.path == "" || v.name == candidate.Info.Name)
	})
	if err != nil || len(lower) == 0 {
		return "", err
	}
	chosen := lower[max(0, slices.IndexFunc(lower, func(v versioned) bool { return v.semver.Prerelease() == "" }))]
	r.warn("old release: %s, the last before %s in %s", chosen.version, own.Original(), candidate.siblings)
	return chosen.version, nil
}

// previous returns nil if the history is whole, and has nothing before the candidate.
func (l *lineage) previous(ctx context.Context) (*Chart, error) {
	head, err := l.Commit(ctx, "HEAD")
	if err != nil || head == "" {
		return nil, err
	}
	isShallow, err := l.IsShallow(ctx)
	if err != nil {
		return nil, err
	}
	found, err := l.lastTagged(ctx, head)
	switch {
	case err != nil:
		return nil, err
	case found == nil && isShallow:
		return nil, fmt.Errorf("%s is a shallow clone with no tag of an earlier release, so the old release cannot be "+
			"told; %s, or name it with --from", l.Root, fetchHistory)
	case found == nil:
		return l.onDefaultBranch(ctx, head)
	case isShallow:
		l.resolver.warn("the clone is shallow, so it may lack a later tag; %s", fetchHistory)
	}
	return found, nil
}

// lastTagged passes over a tag that is the candidate itself, or that comes after it.
func (l *lineage) lastTagged(ctx context.Context, head string) (*Chart, error) {
	tags, own, err := l.releaseTags(ctx)
	if err != nil {
		return nil, err
	}
	ownIsReleased := false
	for _, tag := range tags {
		if tag.version.LessThan(own) {
			l.resolver.warn("old release: %s at the git tag %s, the last %s below %s", tag.version.Original(), tag.short,
				tag.kind(), own.Original())
			return l.load(ctx, tag.revision)
		}
		if ownIsReleased {
			continue
		}
		found, err := l.unlessCandidate(ctx, tag.revision, head)
		if err != nil {
			return nil, err
		}
		if found != nil {
			l.resolver.warn("old release: %s at the git tag %s; the chart has changed since, though its version has not",
				own.Original(), tag.short)
			return found, nil
		}
		// Other tags with its number were then made on the way to that release.
		ownIsReleased = tag.namesVersion
	}
	if l.widened {
		return nil, nil
	}
	if err := l.widen(ctx); err != nil {
		return nil, err
	}
	return l.lastTagged(ctx, head)
}

// unlessCandidate loads a revision, unless it has the candidate's content or descends from HEAD.
func (l *lineage) unlessCandidate(ctx context.Context, r revision, head string) (*Chart, error) {
	commit, err := l.commitOf(ctx, r.name)
	if err != nil {
		return nil, err
	}
	base, err := l.MergeBase(ctx, commit)
	if err != nil || (base == head && commit != head) {
		return nil, err
	}
	found, err := l.load(ctx, r)
	if err != nil || found.Info.Digest == l.candidate.Info.Digest {
		return nil, err
	}
	return found, nil
}

// tag is a revision, with what its name says.
type tag struct {
	revision
	short string
	// isOthers is true if the name is of something else, as api-1.2.0 is for the chart shop.
	isOthers, namesVersion, isPrerelease bool
}

var (
	tagForm = regexp.MustCompile(`^(.*?)v?(\d+\.\d+(?:\.\d+)?(?:[-+].*)?)$`)
	// fillers may stand in a tag of any chart.
	fillers    = regexp.MustCompile(`\b(helm|charts?|releases?|v)\b`)
	separators = regexp.MustCompile(`[^a-z0-9]+`)
)

func subjectOf(name string) string {
	words := separators.ReplaceAllString(strings.ToLower(name), " ")
	return strings.Join(strings.Fields(fillers.ReplaceAllString(words, "")), " ")
}

func newTag(r revision, chart string) tag {
	t := tag{revision: r, short: strings.TrimPrefix(r.name, tagsPrefix), isOthers: true}
	t.isPrerelease = r.version.Prerelease() != ""
	if parts := tagForm.FindStringSubmatch(t.short); parts != nil {
		t.isOthers = !slices.Contains([]string{"", subjectOf(chart), subjectOf(r.folder)}, subjectOf(parts[1]))
		if named, err := semver.NewVersion(parts[2]); err == nil {
			t.namesVersion, t.isPrerelease = named.Equal(r.version), t.isPrerelease || named.Prerelease() != ""
		}
	}
	return t
}

func (t tag) kind() string {
	if t.isPrerelease {
		return "pre-release"
	}
	return "stable release"
}

// releaseTags lists the tags whose chart has at most the candidate's version, the best old release first.
func (l *lineage) releaseTags(ctx context.Context) (tags []tag, own *semver.Version, err error) {
	own, err = semver.NewVersion(l.candidate.Info.Version)
	if err != nil {
		return nil, nil, err
	}
	names, err := l.Tags(ctx)
	if err != nil {
		return nil, nil, err
	}
	for i := range names {
		names[i] = tagsPrefix + names[i]
	}
	revisions, err := l.at(ctx, names...)
	for _, r := range revisions {
		if !r.version.GreaterThan(own) {
			tags = append(tags, newTag(r, l.candidate.Info.Name))
		}
	}
	// At another chart's tag, this one may be halfway between two releases.
	if slices.ContainsFunc(tags, func(t tag) bool { return !t.isOthers }) {
		tags = slices.DeleteFunc(tags, func(t tag) bool { return t.isOthers })
	}
	slices.SortStableFunc(tags, func(a, b tag) int {
		return cmp.Or(trueFirst(!a.isPrerelease, !b.isPrerelease), b.version.Compare(a.version),
			trueFirst(a.namesVersion, b.namesVersion))
	})
	return tags, own, err
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// onDefaultBranch returns the chart at the merge base. If that is the candidate, it looks further back.
func (l *lineage) onDefaultBranch(ctx context.Context, head string) (*Chart, error) {
	branch, base, err := l.branchPoint(ctx)
	if err != nil {
		return nil, err
	}
	atBase, err := l.at(ctx, base)
	if err != nil || len(atBase) == 0 {
		return nil, err
	}
	found, err := l.unlessCandidate(ctx, atBase[0], head)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return l.beforeLastBump(ctx, atBase[0], branch)
	}
	l.resolver.warn("old release: %s at %.12s, the merge base with %s, since no git tag has a lower version",
		found.Info.Version, base, branch)
	return found, nil
}

// branchPoint takes HEAD for the default branch of a repository that has no other, and no remote that might.
func (l *lineage) branchPoint(ctx context.Context) (branch, base string, err error) {
	branch, err = l.DefaultBranch(ctx)
	if err != nil {
		return "", "", err
	}
	hasRemote, err := l.HasRemote(ctx)
	if err == nil && (branch != "" || !hasRemote) {
		branch = cmp.Or(branch, "HEAD")
		base, err = l.MergeBase(ctx, branch)
	}
	if err == nil && base == "" {
		err = fmt.Errorf("%s has no tag of an earlier release, and shares no commit with a default branch; fetch that "+
			"branch and run git remote set-head origin --auto, or name the old release with --from", l.Root)
	}
	return branch, base, err
}

// beforeLastBump returns the last commit up to a revision at which the chart had a lower version.
func (l *lineage) beforeLastBump(ctx context.Context, from revision, branch string) (*Chart, error) {
	var files []string
	for _, folder := range l.folders {
		files = append(files, path.Join(folder, chartutil.ChartfileName))
	}
	commits, err := l.Changes(ctx, from.name, files)
	if err != nil {
		return nil, err
	}
	for i := range commits {
		commits[i] += "^"
	}
	revisions, err := l.at(ctx, commits...)
	i := slices.IndexFunc(revisions, func(r revision) bool { return r.version.LessThan(from.version) })
	if err != nil || i < 0 {
		return nil, err
	}
	l.resolver.warn("old release: %s, as %s had it before %.12s raised the version, since no git tag has a lower one",
		revisions[i].version.Original(), branch, revisions[i].name)
	return l.load(ctx, revisions[i])
}
