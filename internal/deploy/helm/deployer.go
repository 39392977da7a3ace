package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/interrupt"
)

// Deployer is a deploy.Deployer, RollBacker and Interrupter on Helm's SDKs.
type Deployer struct {
	Client  *Client
	Options Options
	// InstallMajor is the Helm that installs, if that is not the client's.
	InstallMajor int

	installed bool
}

const pendingUpgrade = "pending-upgrade"

func (d *Deployer) observe(act func(*Client) ([]deploy.Hook, error)) (applied deploy.Applied, err error) {
	applied.Obstacles, err = d.Client.withObstacles(func(client *Client) (err error) {
		applied.Hooks, err = act(client)
		return err
	})
	return applied, err
}

// Apply implements deploy.Deployer.
func (d *Deployer) Apply(ctx context.Context, to deploy.Version) (deploy.Applied, error) {
	isInstall := !d.installed
	d.installed = true
	return d.observe(func(client *Client) ([]deploy.Hook, error) {
		return client.withRequiredAPIs(ctx, to, isInstall, func() ([]deploy.Hook, error) {
			if isInstall {
				client.Major = cmp.Or(d.InstallMajor, client.Major) // The client is this call's own copy.
				return client.Install(ctx, to, d.Options)
			}
			return client.Upgrade(ctx, to, d.Options)
		})
	})
}

// Revision implements deploy.RollBacker.
func (d *Deployer) Revision() (int, error) { return d.Client.LastDeployed() }

// RollBack implements deploy.RollBacker.
func (d *Deployer) RollBack(ctx context.Context, revision int) (deploy.Applied, error) {
	return d.observe(func(client *Client) ([]deploy.Hook, error) { return client.Rollback(ctx, revision, d.Options) })
}

// Unlock implements deploy.RollBacker.
func (d *Deployer) Unlock(ctx context.Context, revision int) (deploy.Applied, error) {
	return d.observe(func(client *Client) ([]deploy.Hook, error) {
		status, _, err := client.Status()
		if err != nil || !strings.HasPrefix(status, "pending") {
			return nil, err
		}
		return client.Rollback(ctx, revision, d.Options)
	})
}

// ApplyUntil implements deploy.Interrupter.
func (d *Deployer) ApplyUntil(
	ctx context.Context, kill <-chan struct{}, to deploy.Version,
) (deploy.Applied, deploy.Interruption, error) {
	// Without its wait, Helm would be gone before any pod had moved.
	options := d.Options
	options.Wait = true
	upgrading, upgradeEnded := context.WithCancel(ctx)
	killNow, killedAt := make(chan struct{}), make(chan time.Time, 1)
	go func() {
		defer close(killedAt)
		if d.awaitKill(upgrading, kill) {
			killedAt <- time.Now()
			close(killNow)
		}
	}()
	applied, err := d.observe(func(client *Client) ([]deploy.Hook, error) {
		return client.withRequiredAPIs(ctx, to, false, func() ([]deploy.Hook, error) {
			return client.UpgradeUntil(ctx, killNow, to, options)
		})
	})
	upgradeEnded()
	at, wasKilled := <-killedAt
	if !wasKilled || !errors.Is(err, deploy.ErrKilled) {
		return applied, deploy.Interruption{Evidence: "the upgrade had ended before its moment came"}, err
	}
	return applied, d.confirmKill(at), err
}

// awaitKill also waits for the revision that Helm is to leave behind, which it has yet to write as it starts.
func (d *Deployer) awaitKill(ctx context.Context, kill <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-kill:
	}
	return interrupt.Until(ctx, 10*time.Millisecond, func() bool {
		status, _, _ := d.Client.Status() // The next try repeats one that failed.
		return status == pendingUpgrade
	}) == nil
}

func (d *Deployer) confirmKill(at time.Time) deploy.Interruption {
	status, revision, err := d.Client.Status()
	if err != nil || status != pendingUpgrade {
		return deploy.Interruption{Evidence: errors.Join(fmt.Errorf("the release was left %q", status), err).Error()}
	}
	evidence := fmt.Sprintf("Helm was killed, and left revision %d %s.", revision, status)
	return deploy.Interruption{Confirmed: true, At: at, Evidence: evidence}
}
