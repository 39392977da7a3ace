package helm

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// UpgradeUntil is Upgrade by a Helm that dies when kill is closed. From then on no request is sent, so the revision
// stays as Helm last stored it: pending-upgrade, or absent if Helm had not got that far. If kill came before the
// result, the error is deploy.ErrKilled and no hooks are known.
func (c *Client) UpgradeUntil(
	ctx context.Context, kill <-chan struct{}, to deploy.Version, options Options,
) ([]deploy.Hook, error) {
	// A request that stores the revision outlives ctx, so the connection needs a context of its own.
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	gate := &killGate{kill: kill}
	config := rest.CopyConfig(c.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return killTransport{gate, next} })
	mortal, err := c.through(apply.BoundTo(connected, config))
	if err != nil {
		return nil, err
	}
	mortal.log = func(line string) {
		if !gate.killed() {
			c.log(line)
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-kill:
		case <-connected.Done():
		}
		disconnect()
		cancel()
		gate.shut()
	})
	hooks, err := mortal.Upgrade(ctx, to, options)
	killed := gate.killed()
	disconnect()
	watcher.Wait()
	if err != nil && killed {
		return nil, fmt.Errorf("upgrade %s: %w", c.name, deploy.ErrKilled)
	}
	return hooks, err
}

// killGate lets requests pass until Helm is killed or the gate is shut.
type killGate struct {
	kill <-chan struct{}

	passing sync.RWMutex // Each request holds this for reading while it is being sent.
	isShut  bool
}

func (g *killGate) killed() bool {
	select {
	case <-g.kill:
		return true
	default:
		return false
	}
}

// shut returns once no request is being sent, and none can be.
func (g *killGate) shut() {
	g.passing.Lock()
	defer g.passing.Unlock()
	g.isShut = true
}

type killTransport struct {
	gate *killGate
	next http.RoundTripper
}

func (t killTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t.gate.passing.RLock()
	defer t.gate.passing.RUnlock()
	if t.gate.isShut || t.gate.killed() {
		return nil, deploy.ErrKilled
	}
	return t.next.RoundTrip(request)
}
