package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/midflight-dev/midflight/results"
)

// Lint tells the comparison of the two releases what their manifests cannot.
type Lint struct {
	// Gate lets an error fail a run. Without it, a run shows errors as warnings.
	Gate    bool     `yaml:"gate"`
	Waivers []Waiver `yaml:"waivers"`
	// LeaderElected names Deployments, as Deployment/NAME, whose pods are Ready only while they lead.
	LeaderElected []string      `yaml:"leaderElected"`
	Deprecations  []Deprecation `yaml:"deprecations"`
	// CRDs are those outside the chart that no step applies.
	CRDs       Folders    `yaml:"crds"`
	Migrations Migrations `yaml:"migrations"`
	Support    Support    `yaml:"support"`
}

// Waiver accepts the findings of one check. Object and Field narrow it, and in them * stands for any text.
type Waiver struct {
	Check  string `yaml:"check"`
	Object string `yaml:"object"`
	Field  string `yaml:"field"`
	Reason string `yaml:"reason"`
}

// Covers reports whether the waiver is for a finding.
func (w Waiver) Covers(f results.Finding) bool {
	matches := func(pattern, text string) bool {
		expression := strings.ReplaceAll(regexp.QuoteMeta(cmp.Or(pattern, "*")), `\*`, ".*")
		return regexp.MustCompile(`(?s)^` + expression + "$").MatchString(text)
	}
	return f.Check == w.Check && matches(w.Object, f.Object) && matches(w.Field, f.Field)
}

// Deprecation is a notice that was published outside the chart. It has exactly one of Value, Field and Flag.
type Deprecation struct {
	Value string `yaml:"value"` // such as router.roundTrip
	Field string `yaml:"field"` // of a CRD, such as Function.spec.timeout
	Flag  string `yaml:"flag"`  // such as --metrics-addr
	// Since is the first release that had the notice.
	Since string `yaml:"since"`
	// Replacement is "none" if there is none.
	Replacement string `yaml:"replacement"`
}

// Folders are a path for each of the two releases.
type Folders struct {
	From string `yaml:"from"`
	To   string `yaml:"to"`
}

// Migrations are the folders of SQL migrations. With no Dialect, each file is read in the first that parses it.
type Migrations struct {
	Folders `yaml:",inline"`
	Dialect string `yaml:"dialect"`
}

// Support is the window of upgrades that a project promises. Zero stands for the default.
type Support struct {
	// Minors is how many minor lines one upgrade may advance. The default is 1.
	Minors int `yaml:"minors"`
	// Lines is how many of the latest minor lines an upgrade may start from. The default is 2.
	Lines int `yaml:"lines"`
}

// Lint's folders go with a release, so they may use its variables.
func init() { releaseKeys = append(releaseKeys, "crds", "migrations") }

// Locate fills in a release's variables in a path of the scenario, and resolves it against the scenario's folder.
func (l *Leg) Locate(path string, stop PlannedStop) (string, error) {
	path = Expand(path, stop.Vars)
	if strings.Contains(path, "${{ chartDir }}") {
		return "", errors.New("chartDir needs a chart that is an unpacked folder")
	}
	return within(l.dir, path), nil
}

var deploymentName = regexp.MustCompile(`^Deployment/\S+$`)

func (c *checker) lint() {
	lint := c.leg.Lint
	for i, waiver := range lint.Waivers {
		path := fmt.Sprintf("lint.waivers[%d]", i)
		c.require(waiver.Check != "", path, "a waiver needs the check that it waives")
		c.require(strings.TrimSpace(waiver.Reason) != "", path, "a waiver needs a reason")
	}
	for i, name := range lint.LeaderElected {
		c.require(deploymentName.MatchString(name), fmt.Sprintf("lint.leaderElected[%d]", i),
			"%q does not name a Deployment; write Deployment/NAME", name)
	}
	for i, notice := range lint.Deprecations {
		path := fmt.Sprintf("lint.deprecations[%d]", i)
		c.require(count(notice.Value != "", notice.Field != "", notice.Flag != "") == 1, path,
			"a deprecation takes exactly one of value, field and flag")
		_, err := semver.NewVersion(notice.Since)
		c.require(err == nil, path+".since",
			"a deprecation needs since: and the first version that had the notice, such as 1.4.0")
		c.require(notice.Replacement != "", path,
			"a deprecation needs a replacement; write replacement: none if there is none")
	}
	c.require((lint.CRDs.From == "") == (lint.CRDs.To == ""), "lint.crds",
		"CRDs need a folder for each release: from and to")
	c.require((lint.Migrations.From == "") == (lint.Migrations.To == ""), "lint.migrations",
		"migrations need a folder for each release: from and to")
	c.oneOf("lint.migrations.dialect", cmp.Or(lint.Migrations.Dialect, "postgres"), "postgres", "sqlite")
}
