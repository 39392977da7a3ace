package chart

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
)

var relativeVersion = regexp.MustCompile(`^N([-+].*)?$`)

// versionWanted is the parsed VERSION of a reference. With nothing set it means latest.
type versionWanted struct {
	text       string
	relative   bool
	linesBack  int
	exact      *semver.Version
	constraint *semver.Constraints
}

func parseVersion(text string) (versionWanted, error) {
	want := versionWanted{text: text}
	switch {
	case text == "" || text == "latest" || text == "*":
		return want, nil
	case text == "N":
		want.relative = true
		return want, nil
	case strings.HasPrefix(text, "N-"):
		back, err := strconv.Atoi(text[2:])
		if err == nil && back >= 0 {
			want.relative, want.linesBack = true, back
			return want, nil
		}
	}
	var err error
	want.exact, err = semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
	if err == nil {
		return want, nil
	}
	want.constraint, err = semver.NewConstraint(text)
	if err == nil {
		return want, nil
	}
	return want, fmt.Errorf("%q is not a version: write one like 1.4.2, ~1.4, latest, N or N-1", text)
}

// versioned is an entry whose chart version is semver.
type versioned struct {
	entry
	semver *semver.Version
}

// catalog chooses among the versions of one source.
type catalog struct {
	from      source
	versions  []versioned // The highest is first.
	candidate *Chart
	resolver  *Resolver
}

func newCatalog(from source, entries []entry, candidate *Chart, resolver *Resolver) catalog {
	c := catalog{from: from, candidate: candidate, resolver: resolver}
	for _, e := range entries {
		version, err := semver.NewVersion(e.version)
		if err == nil {
			c.versions = append(c.versions, versioned{e, version})
		}
	}
	slices.SortStableFunc(c.versions, func(a, b versioned) int { return b.semver.Compare(a.semver) })
	return c
}

func (c catalog) choose(ctx context.Context, want versionWanted) (*Chart, error) {
	var matches []versioned
	switch {
	case want.relative:
		return c.linesBack(ctx, want.linesBack)
	case want.exact != nil:
		// Semver's equality ignores build metadata, so look for the very same text first.
		matches = c.where(func(v versioned) bool { return v.semver.String() == want.exact.String() })
		if len(matches) == 0 && want.exact.Metadata() == "" {
			matches = c.where(func(v versioned) bool { return v.semver.Equal(want.exact) })
		}
	case want.constraint != nil:
		fits := func(v versioned) bool { return want.constraint.Check(v.semver) }
		others, err := c.othersWhere(ctx, "no version "+want.text, fits)
		if err != nil {
			return nil, err
		}
		matches = others
	default:
		return c.latest(ctx)
	}
	if len(matches) == 0 {
		return nil, c.missing("no version " + want.text)
	}
	return c.loadHighest(ctx, matches)
}

func (c catalog) latest(ctx context.Context) (*Chart, error) {
	isStable := func(v versioned) bool { return v.semver.Prerelease() == "" }
	stable, err := c.othersWhere(ctx, "no stable version", isStable)
	if err != nil {
		return nil, err
	}
	highest, besides := stable[0], ""
	if len(stable) < len(c.where(isStable)) {
		besides = " other than the candidate"
	}
	c.resolver.warn("latest is %s %s, the highest stable version in %s%s",
		highest.name, highest.version, c.from, besides)
	last := slices.MaxFunc(stable, func(a, b versioned) int { return a.created.Compare(b.created) })
	// An index built in one go stamps its entries moments apart, in file order.
	if !highest.created.IsZero() && last.created.Sub(highest.created) > time.Second && !last.semver.Equal(highest.semver) {
		c.resolver.warn("the last published version of %s is %s, but latest takes the highest, %s",
			last.name, last.version, highest.version)
	}
	return c.loadHighest(ctx, stable)
}

func (c catalog) where(keep func(versioned) bool) []versioned {
	return slices.DeleteFunc(slices.Clone(c.versions), func(v versioned) bool { return !keep(v) })
}

func (c catalog) isCandidate(v versioned) bool {
	return c.candidate != nil && samePath(v.path, c.candidate.path)
}

// othersWhere returns the versions that fit, without the candidate. If none is left, its error says what is lacking.
func (c catalog) othersWhere(ctx context.Context, lacking string, fits func(versioned) bool) ([]versioned, error) {
	matches := c.where(fits)
	if len(matches) == 0 {
		return nil, c.missing(lacking)
	}
	others, err := c.withoutCandidate(ctx, matches)
	if err == nil && len(others) == 0 {
		return nil, fmt.Errorf("%w; to name the candidate, write N", c.missing(lacking+" other than the candidate"))
	}
	return others, err
}

// withoutCandidate drops the candidate from matches, and any copy of it that could be chosen, such as its archive.
func (c catalog) withoutCandidate(ctx context.Context, matches []versioned) ([]versioned, error) {
	if c.candidate == nil {
		return matches, nil
	}
	own, err := semver.NewVersion(c.candidate.Info.Version)
	if err != nil {
		return nil, fmt.Errorf("the candidate's version %q: %w", c.candidate.Info.Version, err)
	}
	var others []versioned
	for _, match := range matches {
		if c.isCandidate(match) {
			continue
		}
		// The digest covers the version, so nothing else needs to be downloaded.
		if match.semver.Equal(own) && matches[0].semver.Equal(own) {
			loaded, err := match.load(ctx)
			if err != nil {
				return nil, fmt.Errorf("compare the candidate with the release of the same version: %w", err)
			}
			if loaded.Info.Digest == c.candidate.Info.Digest {
				continue
			}
			match.load = func(context.Context) (*Chart, error) { return loaded, nil }
		}
		others = append(others, match)
	}
	return others, nil
}

// loadHighest loads the first match, unless another has its version and different content.
func (c catalog) loadHighest(ctx context.Context, matches []versioned) (*Chart, error) {
	var chosen *Chart
	for _, match := range matches {
		if !match.semver.Equal(matches[0].semver) || c.isCandidate(match) {
			continue
		}
		loaded, err := match.load(ctx)
		switch {
		case err != nil:
			return nil, err
		case chosen == nil:
			chosen = loaded
		case chosen.Info.Digest != loaded.Info.Digest:
			first := matches[slices.IndexFunc(matches, func(v versioned) bool { return !c.isCandidate(v) })]
			return nil, fmt.Errorf("%s and %s are both version %s, with different content: name one of them",
				first.location, match.location, match.version)
		}
	}
	if chosen == nil {
		return matches[0].load(ctx)
	}
	return chosen, nil
}

func (c catalog) missing(what string) error {
	var names []string
	for _, v := range c.versions {
		name := v.version
		if c.resolver.ByAppVersion && v.appVersion != "" {
			name += " (app " + v.appVersion + ")"
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		names = []string{"none"}
	}
	return fmt.Errorf("%s has %s; its versions: %s", c.from, what, strings.Join(slices.Compact(names), ", "))
}
