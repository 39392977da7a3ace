package lint

import (
	"cmp"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/results"
)

func (c *comparison) checkVersions() {
	old, next := c.From.Chart.Info, c.To.Chart.Info
	var reported []string
	for _, reuse := range c.reuses() {
		if !slices.Contains(reported, reuse.Version) {
			reported = append(reported, reuse.Version)
			c.find(versionReused, fails, place{"Chart/" + next.Name, "version " + reuse.Version},
				"Give every change a new version in Chart.yaml, and never publish one twice.",
				"Version %s has two different contents (%s), so caches, lock files and rollbacks cannot tell which they have.",
				reuse.Version, reuse.Where)
		}
	}
	for _, err := range c.History.Unread {
		c.find(notChecked, warns, c.chartAt("version"), "", "The chart's published versions were not all compared: %v", err)
	}
	if old.Name == next.Name && isBelow(next.Version, old.Version) {
		c.find(versionBackwards, fails, c.chartAt("version"), "Raise the version, or swap --from and --to.",
			"It goes from %s down to %s, so whoever asks for the latest will not get the candidate.", old.Version, next.Version)
	} else if old.Name == next.Name && isBelow(next.AppVersion, old.AppVersion) {
		c.find(versionBackwards, warns, c.chartAt("appVersion"), "Raise appVersion, unless the downgrade is meant.",
			"It goes from %s down to %s, and the older program may not read what the newer one wrote.", old.AppVersion,
			next.AppVersion)
	}
	c.checkSupport()
}

func (c *comparison) reuses() []chart.Reuse {
	old, next := c.From.Chart.Info, c.To.Chart.Info
	if old.Name == next.Name && old.Version == next.Version && old.Digest != next.Digest {
		return append([]chart.Reuse{{Version: next.Version, Where: old.Source + " and " + next.Source}}, c.History.Reused...)
	}
	return c.History.Reused
}

func isBelow(version, other string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(other)
	return errA == nil && errB == nil && a.LessThan(b)
}

// line is a minor line, such as 1.4.
type line struct{ major, minor uint64 }

func lineOf(version *semver.Version) line { return line{version.Major(), version.Minor()} }

func (l line) compare(other line) int {
	return cmp.Or(cmp.Compare(l.major, other.major), cmp.Compare(l.minor, other.minor))
}

// lines gives those of the two releases. A candidate that still has a released number counts as the next minor, as it
// does for N-1.
func (c *comparison) lines() (old, next line, known bool) {
	counted := func(info results.Release) (*semver.Version, error) {
		if c.ByAppVersion {
			return semver.NewVersion(info.AppVersion)
		}
		return semver.NewVersion(info.Version)
	}
	from, errFrom := counted(c.From.Chart.Info)
	to, errTo := counted(c.To.Chart.Info)
	if errFrom != nil || errTo != nil {
		return old, next, false
	}
	old, next = lineOf(from), lineOf(to)
	isCandidates := func(r chart.Reuse) bool { return r.Version == c.To.Chart.Info.Version }
	if to.Prerelease() == "" && slices.ContainsFunc(c.reuses(), isCandidates) {
		next.minor++
	}
	return old, next, true
}

// minorsBetween counts the lines after one, up to another. Across majors it counts those known to exist.
func (c *comparison) minorsBetween(from, to line) int {
	if from.compare(to) >= 0 {
		return 0
	}
	if from.major == to.major {
		return int(to.minor - from.minor)
	}
	passed := map[line]bool{}
	for _, version := range c.History.Versions {
		parsed, err := semver.NewVersion(version)
		if err == nil && lineOf(parsed).compare(from) > 0 && parsed.Major() < to.major {
			passed[lineOf(parsed)] = true
		}
	}
	return max(len(passed), int(to.major-from.major)-1) + int(to.minor) + 1
}

func (c *comparison) checkSupport() {
	minors, lines := cmp.Or(c.Settings.Support.Minors, 1), cmp.Or(c.Settings.Support.Lines, 2)
	old, next, known := c.lines()
	latest := next
	for _, version := range c.History.Versions {
		if parsed, err := semver.NewVersion(version); err == nil && lineOf(parsed).compare(latest) > 0 {
			latest = lineOf(parsed)
		}
	}
	say := func(format string, args ...any) { c.find(supportWindow, notes, c.chartAt(""), "", format, args...) }
	switch steps := c.minorsBetween(old, next); {
	case !known:
		say("This upgrade is only measured: its versions are not semantic versions.")
	case old.compare(next) > 0:
		say("This upgrade is only measured: it goes back from the %d.%d line to %d.%d.", old.major, old.minor, next.major,
			next.minor)
	case steps > minors:
		say("This upgrade is only measured: it advances %d minor lines, and the window allows %d.", steps, minors)
	case c.minorsBetween(old, latest) >= lines:
		say("This upgrade is only measured: the %d.%d line is not among the latest %d, which end at %d.%d.", old.major,
			old.minor, lines, latest.major, latest.minor)
	default:
		c.report.Supported = true
		say("This upgrade is supported: from the %d.%d line to %d.%d.", old.major, old.minor, next.major, next.minor)
	}
}
