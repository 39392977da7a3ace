package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// State is what is stored under one release and must come through to the next.
type State struct {
	Objects []Seed   `yaml:"objects"`
	Follow  []Follow `yaml:"follow"`
	Gated   []Gated  `yaml:"gated"`
	// Within is how long a controller gets to bring an object to its condition, or to clear a gated field.
	Within    time.Duration `yaml:"within"`
	Databases []Database    `yaml:"databases"`
	// Expect declares the findings that are meant.
	Expect []Waiver `yaml:"expect"`
}

// The moments at which objects are seeded.
const (
	SeedOld  = "old"
	SeedSkew = "skew"
	SeedNew  = "new"
)

// Seed is manifests to apply and then follow. A plain string stands for Apply.
type Seed struct {
	Apply     string `yaml:"apply"`
	Namespace string `yaml:"namespace"`
	// At is when: by default under the old release, and an object with ${{ id }} in its name at all three moments.
	At []string `yaml:"at"`
	// Condition is a type of status condition that each must reach.
	Condition string `yaml:"condition"`
}

func (Seed) shortField() string { return "apply" }

// Follow chooses the objects of a kind that exist when the load begins.
type Follow struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Namespace  string `yaml:"namespace"`
	Condition  string `yaml:"condition"`
}

// Gated ties a field to the Helm value that turns its feature on. A release that lacks the value lacks the feature.
type Gated struct {
	Kind  string `yaml:"kind"`
	Field string `yaml:"field"`
	Value string `yaml:"value"`
}

// Database is a SQL database in a pod. It has exactly one of Postgres and SQLite.
type Database struct {
	Name      string            `yaml:"name"`
	Namespace string            `yaml:"namespace"`
	Labels    map[string]string `yaml:"labels"`
	Postgres  *Postgres         `yaml:"postgres"`
	// SQLite is the file's path in Container, which by default is the pod's first.
	SQLite    string `yaml:"sqlite"`
	Container string `yaml:"container"`
	// SkipFreshInstall leaves out the comparison with a fresh install of the candidate.
	SkipFreshInstall bool `yaml:"skipFreshInstall"`
}

// Postgres is how to log in. Database and User are postgres by default.
type Postgres struct {
	Port     int    `yaml:"port"`
	Database string `yaml:"database"`
	User     string `yaml:"user"`
	// PasswordFrom is SECRET/KEY, in the pod's namespace.
	PasswordFrom string `yaml:"passwordFrom"`
}

// Declared reports whether the scenario asks for anything beyond the CRDs and claims that every run follows.
func (s State) Declared() bool { return len(s.Objects)+len(s.Follow)+len(s.Gated)+len(s.Databases) > 0 }

// expectable are the checks on stored state that a scenario can declare as meant.
var expectable = strings.Fields(`
	object-deleted object-recreated object-rejected field-pruned field-dropped field-changed field-flapping latent-field
	default-missing default-appeared default-rolls-pods default-unstable condition-unmet
	schema-not-additive schema-drift`)

func (c *checker) state() {
	state := c.leg.State
	for i, seed := range state.Objects {
		path := fmt.Sprintf("state.objects[%d]", i)
		c.require(seed.Apply != "", path, "seeding needs apply: and a manifest")
		c.namespace(path+".namespace", seed.Namespace)
		for j, moment := range seed.At {
			c.oneOf(fmt.Sprintf("%s.at[%d]", path, j), moment, SeedOld, SeedSkew, SeedNew)
			first, reached := c.leg.candidateHop()
			c.require(moment == SeedOld || reached, path+".at", "the path never upgrades to the candidate")
			c.require(moment != SeedSkew || !reached || c.leg.Path[first].Hold != nil, path+".at",
				"to seed during the skew, the upgrade to the candidate needs a hold")
		}
	}
	for i, follow := range state.Follow {
		path := fmt.Sprintf("state.follow[%d]", i)
		c.require(follow.APIVersion != "" && follow.Kind != "", path, "following needs an apiVersion and a kind")
		c.namespace(path+".namespace", follow.Namespace)
	}
	for i, gated := range state.Gated {
		c.require(gated.Kind != "" && gated.Field != "" && gated.Value != "", fmt.Sprintf("state.gated[%d]", i),
			"a gated field needs a kind, a field and the Helm value that turns it on")
	}
	for i, expected := range state.Expect {
		path := fmt.Sprintf("state.expect[%d]", i)
		c.oneOf(path+".check", expected.Check, expectable...)
		c.require(strings.TrimSpace(expected.Reason) != "", path, "an expected change needs a reason")
	}
	c.require(state.Within >= time.Second, "state.within", "within must be 1s or more")
	c.databases()
}

func (c *checker) databases() {
	named := map[string]bool{}
	for i, database := range c.leg.State.Databases {
		path := fmt.Sprintf("state.databases[%d]", i)
		c.require(plainName.MatchString(database.Name) && !named[database.Name], path,
			"a database needs a name of its own, in letters, digits and dashes")
		named[database.Name] = true
		c.require(len(database.Labels) > 0, path, "a database needs labels that choose its pod")
		c.namespace(path+".namespace", database.Namespace)
		c.require(count(database.Postgres != nil, database.SQLite != "") == 1, path,
			"a database takes exactly one of postgres and sqlite")
		c.require(strings.HasPrefix(cmp.Or(database.SQLite, "/"), "/"), path+".sqlite",
			"sqlite is the file's absolute path in the container")
		if login := database.Postgres; login != nil {
			c.require(login.Port <= 65535, path+".postgres.port", "%d is not a port", login.Port)
			c.require(login.PasswordFrom == "" || strings.Count(login.PasswordFrom, "/") == 1, path+".postgres.passwordFrom",
				"write SECRET/KEY")
		}
	}
}

// candidateHop returns the index of the first hop that upgrades to the candidate.
func (l *Leg) candidateHop() (int, bool) {
	for i, hop := range l.Path {
		if hop.goesToCandidate() {
			return i, true
		}
	}
	return 0, false
}

// FreshInstall returns a leg whose first release is the candidate, with no load. A namespace that the leg names
// gets the suffix, so that both can be on one cluster.
func (l *Leg) FreshInstall(suffix string) *Leg {
	fresh := *l
	fresh.From, fresh.Path, fresh.restartsAfter = l.To, []Hop{{Do: doUpgrade}}, false
	// In from, a version such as latest would pass over the candidate.
	if l.HasChart() {
		fresh.From.Chart = "N"
	}
	fresh.Components = slices.Clone(l.Components)
	for _, i := range l.Others() {
		fresh.Components[i].freshen(suffix)
	}
	fresh.Streams, fresh.Probes, fresh.Metrics, fresh.State = nil, nil, nil, State{}
	if first, reached := l.candidateHop(); reached {
		hop := l.Path[first]
		ownLayer := Layer{Values: hop.Values, Set: hop.Set}
		fresh.overrides = slices.Concat(l.overrides, hop.files, []Layer{ownLayer})
	}
	if l.Namespace != "" {
		fresh.Namespace += suffix
	}
	return &fresh
}
