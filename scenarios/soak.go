package scenarios

import (
	"cmp"
	"time"
)

// What a run does once it has lost its budget.
const (
	StopOnBreach     = "stop"
	ContinueOnBreach = "continue"
	RollBackOnBreach = "rollback"
)

const releaseCandidate = "release-candidate"

const (
	// comparedSamples is planned for each side of a latency comparison: the 1,000 that p99 needs, and some spare.
	comparedSamples   = 1100
	longestComparison = 2 * time.Minute
)

// completeSoak gives a profile's defaults to what is not set, and a latency comparison the time that it needs.
func (l *Leg) completeSoak() {
	unset := func(path string) bool {
		_, written := l.source.lines[path]
		return !written
	}
	if l.Profile == releaseCandidate {
		if unset("timing.soak") {
			l.Timing.Soak = 15 * time.Minute
		}
		if unset("timing.baseline") {
			l.Timing.Baseline = time.Minute
		}
		if unset("checks.maxSlowdown") {
			l.Checks.MaxSlowdown = 1.5
		}
	}
	if l.Checks.MaxSlowdown == 0 {
		return
	}
	for _, stream := range l.Streams {
		needed := time.Duration(min(stream.Rate.secondsFor(comparedSamples), longestComparison.Seconds())) * time.Second
		l.Timing.Baseline, l.Timing.Soak = max(l.Timing.Baseline, needed), max(l.Timing.Soak, needed)
	}
}

func (c *checker) soak() {
	l := c.leg
	c.oneOf("profile", cmp.Or(l.Profile, releaseCandidate), releaseCandidate)
	c.oneOf("onBreach", l.OnBreach, StopOnBreach, ContinueOnBreach, RollBackOnBreach)
	last := l.Path[len(l.Path)-1].Do
	c.require(l.OnBreach != RollBackOnBreach || last == doUpgrade || last == doConfigure, "onBreach",
		"an automatic rollback undoes the last hop, and that is a %s", last)
	slowdown := l.Checks.MaxSlowdown
	c.require(slowdown == 0 || (slowdown > 1 && slowdown <= 1000), "checks.maxSlowdown",
		"the slowdown is a ratio above 1, such as 1.5 for half as slow again")
	c.require(l.Checks.Window >= time.Second, "checks.window", "the window must last 1s or more")
}
