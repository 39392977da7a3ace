package command

import (
	"context"

	"github.com/midflight-dev/midflight/internal/deploy"
)

// Deployer is a deploy.Deployer and RollBacker that runs each version's own command.
type Deployer struct {
	Runner
	// history has an entry for each revision. Going back to one runs its command again.
	history []deploy.Version
}

// Apply implements deploy.Deployer.
func (d *Deployer) Apply(ctx context.Context, to deploy.Version) (deploy.Applied, error) {
	err := withInputs(to, func(files inputs) error {
		_, err := d.run(ctx, to.Dir, to.Command,
			"MIDFLIGHT_VERSION="+to.Chart.Info.Version, "MIDFLIGHT_CHART="+files.chart, "MIDFLIGHT_VALUES="+files.values)
		return err
	})
	if err == nil {
		d.history = append(d.history, to)
	}
	return deploy.Applied{}, err
}

// Revision implements deploy.RollBacker.
func (d *Deployer) Revision() (int, error) { return len(d.history), nil }

// RollBack implements deploy.RollBacker.
func (d *Deployer) RollBack(ctx context.Context, revision int) (deploy.Applied, error) {
	return d.Apply(ctx, d.history[revision-1])
}

// Unlock implements deploy.RollBacker. A command holds no lock that midflight knows of.
func (*Deployer) Unlock(context.Context, int) (deploy.Applied, error) { return deploy.Applied{}, nil }
