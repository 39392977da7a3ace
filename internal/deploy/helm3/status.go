package helm3

import (
	"context"
	"fmt"
)

// Status returns the newest revision and Helm's word for its state, such as deployed or pending-upgrade.
func (c *Client) Status() (status string, revision int, err error) {
	op, err := c.newOperation(context.Background())
	if err != nil {
		return "", 0, err
	}
	last, err := op.helm.Releases.Last(c.name)
	if err != nil {
		return "", 0, fmt.Errorf("read the status of release %s: %w", c.name, err)
	}
	return last.Info.Status.String(), last.Version, nil
}

// LastDeployed returns the newest revision that is marked deployed. An interrupted upgrade is rolled back to it.
func (c *Client) LastDeployed() (revision int, err error) {
	op, err := c.newOperation(context.Background())
	if err != nil {
		return 0, err
	}
	deployed, err := op.helm.Releases.Deployed(c.name)
	if err != nil {
		return 0, fmt.Errorf("find the deployed revision of release %s: %w", c.name, err)
	}
	return deployed.Version, nil
}
