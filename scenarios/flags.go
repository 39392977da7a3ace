package scenarios

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/suggest"
)

// Flags are settings from outside the file. They win over it, and their paths start at the working directory.
type Flags struct {
	From, To           string
	Release, Namespace string
	// Targets are added to the scenario's streams.
	Targets        []string
	Rate           float64 // of streams that give none
	PlatformHeader string
	// Set and Values go to every release.
	Set, Values []string
	// These are Helm's other flags of the --set family.
	SetString, SetJSON, SetFile, SetLiteral []string
	Images                                  []string
	NodeImage, Kubernetes                   string
	Nodes                                   int
	Soak                                    time.Duration
	Timeout                                 time.Duration
	MaxSlowdown                             float64
	Profile, OnBreach                       string
	// Agents is how many pods send the load, and AgentImage what they run.
	Agents     int
	AgentImage string
	// Via is service or ingress.
	Via string
	// Gate is all or candidate.
	Gate string
	// AllowNoOp lets the restart be the test if the upgrade replaces no pod.
	AllowNoOp bool
	// Faults are KIND@EVENT, for the first hop.
	Faults []string
	// Rollback ends the path with a rollback and then the upgrade again.
	Rollback bool
	// Vars are NAME=VALUE, for variables that the scenario declares.
	Vars []string
	// With turns on options of the scenario, and Legs chooses among its legs.
	With, Legs []string
	// Helm chooses the Helm, and holds its own flags.
	Helm Helm
	// NoLoad accepts a scenario with no streams, for commands that send nothing.
	NoLoad bool
}

func (f Flags) setVars(vars map[string]string) error {
	for _, assignment := range f.Vars {
		name, value, hasValue := strings.Cut(assignment, "=")
		if !hasValue {
			return fmt.Errorf("--var takes NAME=VALUE, and was given %s", quote(assignment))
		}
		if _, declared := vars[name]; !declared {
			return fmt.Errorf("--var: there is no variable %q; %s", name, suggest.Instead(name, slices.Collect(maps.Keys(vars))))
		}
		if strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") {
			cwd, err := os.Getwd()
			if err != nil {
				return err
			}
			value = cwd + string(filepath.Separator) + value
		}
		vars[name] = value
	}
	return nil
}

func (f Flags) apply(leg *Leg) error {
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := f.Helm.applyTo(leg, cwd); err != nil {
		return err
	}
	// A line of 0 says that the setting is not in the file.
	if f.From != "" {
		leg.From.Chart, leg.From.dir, leg.source.lines["from.chart"] = f.From, cwd, 0
	}
	if f.To != "" {
		leg.To.Chart, leg.To.dir, leg.source.lines["to.chart"] = f.To, cwd, 0
	}
	if f.Soak < 0 || f.Timeout < 0 || f.Nodes < 0 || f.Agents < 0 || !(f.Rate >= 0) {
		return fmt.Errorf("--soak, --timeout, --nodes, --agents and --rate cannot be negative")
	}
	setByFlag(leg, "release", &leg.Release, f.Release)
	setByFlag(leg, "namespace", &leg.Namespace, f.Namespace)
	setByFlag(leg, "cluster.nodeImage", &leg.Cluster.NodeImage, f.NodeImage)
	setByFlag(leg, "cluster.kubernetes", &leg.Cluster.Kubernetes, f.Kubernetes)
	setByFlag(leg, "cluster.nodes", &leg.Cluster.Nodes, f.Nodes)
	setByFlag(leg, "agents.count", &leg.Agents.Count, f.Agents)
	setByFlag(leg, "agents.image", &leg.Agents.Image, f.AgentImage)
	setByFlag(leg, "via", &leg.Via, f.Via)
	setByFlag(leg, "checks.gate", &leg.Checks.Gate, f.Gate)
	setByFlag(leg, "checks.allowNoOp", &leg.Checks.AllowNoOp, f.AllowNoOp)
	setByFlag(leg, "timing.soak", &leg.Timing.Soak, f.Soak)
	setByFlag(leg, "timing.timeout", &leg.Timing.Timeout, f.Timeout)
	setByFlag(leg, "checks.maxSlowdown", &leg.Checks.MaxSlowdown, f.MaxSlowdown)
	setByFlag(leg, "profile", &leg.Profile, f.Profile)
	setByFlag(leg, "onBreach", &leg.OnBreach, f.OnBreach)
	setByFlag(leg, "rate", &leg.Rate, f.Rate)
	leg.noLoad, leg.thereAndBack = f.NoLoad, f.Rollback
	for _, fault := range f.Faults {
		leg.Faults = append(leg.Faults, Fault{Kind: fault})
	}
	for _, text := range f.Targets {
		var target Target
		if err := target.UnmarshalText([]byte(text)); err != nil {
			return fmt.Errorf("--target: %w", err)
		}
		leg.source.lines[fmt.Sprintf("targets[%d]", len(leg.Targets))] = 0
		leg.Targets = append(leg.Targets, target)
	}
	if f.PlatformHeader != "" {
		leg.source.lines[fmt.Sprintf("attribution[%d]", len(leg.Attribution))] = 0
		leg.Attribution = append(leg.Attribution, Rule{Header: f.PlatformHeader})
	}
	for _, image := range f.Images {
		leg.source.lines[fmt.Sprintf("images[%d]", len(leg.Images))] = 0
		leg.Images = append(leg.Images, Image{Name: imagePath(cwd, image)})
	}
	return f.readOverrides(leg, cwd)
}

func setByFlag[T comparable](leg *Leg, path string, setting *T, flag T) {
	var unset T
	if flag != unset {
		*setting, leg.source.lines[path] = flag, 0
	}
}
