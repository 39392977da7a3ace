package chart

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"
)

// linesBack loads the newest stable patch of the minor line that lies back lines below the candidate.
func (c catalog) linesBack(ctx context.Context, back int) (*Chart, error) {
	own, err := c.counted(entryOf(c.candidate))
	if err != nil {
		return nil, fmt.Errorf("cannot count from the candidate's appVersion %q: %w", c.candidate.Info.AppVersion, err)
	}
	released, err := c.releaseWithSameNumber(ctx, own)
	if err != nil {
		return nil, err
	}
	if released != "" {
		c.resolver.warn("the candidate still carries version %s, but differs from %s: "+
			"taking it as the next release, so N-1 is the %d.%d line",
			c.candidate.Info.Version, released, own.Major(), own.Minor())
	}

	type release struct {
		versioned
		counted *semver.Version
	}
	var older []release
	for _, v := range c.versions {
		counted, err := c.counted(v.entry)
		if err != nil || counted.Prerelease() != "" || v.semver.Prerelease() != "" || c.isCandidate(v) {
			continue
		}
		order := compareLines(counted, own)
		if order < 0 || (order == 0 && released != "") {
			older = append(older, release{v, counted})
		}
	}
	// A stable sort keeps the highest chart version first among those that share an appVersion.
	slices.SortStableFunc(older, func(a, b release) int { return b.counted.Compare(a.counted) })
	sameLine := func(a, b release) bool { return compareLines(a.counted, b.counted) == 0 }
	lines := slices.CompactFunc(slices.Clone(older), sameLine)
	if back > len(lines) {
		return nil, c.missing(fmt.Sprintf("no N-%d for the candidate's %s (earlier minor lines with a stable release: %d)",
			back, own.Original(), len(lines)))
	}
	var matches []versioned
	for _, r := range older {
		if r.counted.Equal(lines[back-1].counted) {
			matches = append(matches, r.versioned)
		}
	}
	matches, err = c.withoutCandidate(ctx, matches)
	if err != nil {
		return nil, err
	}
	if len(matches) == 0 {
		return nil, c.missing(fmt.Sprintf("no N-%d other than the candidate", back))
	}
	return c.loadHighest(ctx, matches)
}

// counted returns the version by which lines are counted.
func (c catalog) counted(e entry) (*semver.Version, error) {
	if c.resolver.ByAppVersion {
		return semver.NewVersion(e.appVersion)
	}
	return semver.NewVersion(e.version)
}

// releaseWithSameNumber locates a stable release with the candidate's number and other content, if there
// is one. Many projects raise the number only when they release.
func (c catalog) releaseWithSameNumber(ctx context.Context, own *semver.Version) (string, error) {
	number, err := semver.NewVersion(c.candidate.Info.Version)
	if err != nil || number.Prerelease() != "" || own.Prerelease() != "" {
		return "", err
	}
	for _, v := range c.where(func(v versioned) bool { return v.semver.Equal(number) && !c.isCandidate(v) }) {
		counted, err := c.counted(v.entry)
		if err != nil || compareLines(counted, own) != 0 {
			continue
		}
		published, err := v.load(ctx)
		if err != nil {
			return "", fmt.Errorf("compare the candidate with the release of the same version: %w", err)
		}
		if published.Info.Digest != c.candidate.Info.Digest {
			return v.location, nil
		}
	}
	return "", nil
}

func compareLines(a, b *semver.Version) int {
	return cmp.Or(cmp.Compare(a.Major(), b.Major()), cmp.Compare(a.Minor(), b.Minor()))
}
