package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/midflight-dev/midflight/internal/deploy/helm4"
)

var errNoRelease = errors.New("there is no such release")

func (op *operation) history() ([]helm4.Revision, error) {
	return helm4.History(op.release.Secrets, op.release.Name)
}

func (c *Client) history() ([]helm4.Revision, error) {
	op, err := c.newOperation(context.Background())
	if err != nil {
		return nil, err
	}
	return op.history()
}

// Exists reports whether the release has any revision, a failed one included.
func (c *Client) Exists() (bool, error) {
	history, err := c.history()
	if err != nil {
		return false, fmt.Errorf("look for release %s: %w", c.name, err)
	}
	return len(history) > 0, nil
}

// Status returns the newest revision and Helm's word for its state, such as deployed or pending-upgrade.
func (c *Client) Status() (status string, revision int, err error) {
	history, err := c.history()
	if len(history) == 0 {
		return "", 0, fmt.Errorf("read the status of release %s: %w", c.name, cmp.Or(err, errNoRelease))
	}
	return history[0].Status, history[0].Number, nil
}

// LastDeployed returns the newest revision that is marked deployed. An interrupted upgrade is rolled back to it.
func (c *Client) LastDeployed() (revision int, err error) {
	history, err := c.history()
	at := slices.IndexFunc(history, func(each helm4.Revision) bool { return each.Status == "deployed" })
	if at < 0 {
		err = cmp.Or(err, errors.New("it has none"))
		return 0, fmt.Errorf("find the deployed revision of release %s: %w", c.name, err)
	}
	return history[at].Number, nil
}
