package plan

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/results"
)

// UsesSDK is false if a program of the user's deploys the release.
func (p *Plan) UsesSDK() bool { return !p.Leg.ByCommand() && p.Leg.Helm.Binary() == "" }

// checkCommands finds a program that is missing before a cluster is made.
func (b *builder) checkCommands(context.Context) error {
	for _, stop := range b.Stops {
		if len(stop.Command) == 0 {
			continue
		}
		program := stop.Command[0]
		if strings.Contains(program, "/") && !filepath.IsAbs(program) {
			program = filepath.Join(stop.Dir, program)
		}
		if _, err := exec.LookPath(program); err != nil {
			return b.Leg.Errorf(stop.CommandPath, "%s is no program that can be run", stop.Command[0])
		}
	}
	return nil
}

// describeDeployers lists the main release's first.
func (p *Plan) describeDeployers() []results.Deployer {
	deployers := []results.Deployer{p.describeDeployer()}
	for _, component := range p.Components {
		deployers = append(deployers, component.describeDeployer())
	}
	return deployers
}

func (p *Plan) describeDeployer() results.Deployer {
	described := results.Deployer{Component: p.Release, Tool: "helm"}
	for _, stop := range p.Stops {
		described.Releases = append(described.Releases, results.Deployed{
			Version: stop.Chart.Info.Version, Digest: stop.Chart.Info.Digest,
		})
	}
	if p.Leg.ByCommand() {
		described.Tool = filepath.Base(p.Stops[p.Candidate].Command[0])
		return described
	}
	settings := p.Leg.Helm
	described.Version = cmp.Or(settings.BinaryVersion(), chart.Helm{Major: settings.Major()}.Version())
	if settings.InstallMajor() != settings.Major() {
		described.InstalledWith = chart.Helm{Major: settings.InstallMajor()}.Version()
	}
	return described
}
