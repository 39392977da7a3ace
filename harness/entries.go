package harness

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// exposedAtOnce lets many entries share one sync of kube-proxy. Each polls a node meanwhile, which bounds it.
const exposedAtOnce = 16

// entryKey is a target's namespace, Service and port.
func (r *runner) entryKey(target scenarios.Target) [3]string {
	return [3]string{r.namespaceOr(target.Namespace), target.Service, target.Port}
}

// reach returns the address at which a target takes load, opening a way to it if there is none.
func (r *runner) reach(ctx context.Context, target scenarios.Target) (string, error) {
	if err := r.expose(ctx, target); err != nil {
		return "", err
	}
	return r.entries[r.entryKey(target)].Address, nil
}

// expose opens a way to each of the targets that has none.
func (r *runner) expose(ctx context.Context, targets ...scenarios.Target) error {
	opening, ctx := errgroup.WithContext(ctx)
	opening.SetLimit(exposedAtOnce)
	opened := make([]*clusters.Entry, len(targets))
	begun := map[[3]string]bool{}
	for i, target := range targets {
		key := r.entryKey(target)
		if begun[key] || r.entries[key] != nil {
			continue
		}
		begun[key] = true
		opening.Go(func() (err error) {
			opened[i], err = r.origin.expose(ctx, r.cluster, key[0], key[1], key[2])
			return err
		})
	}
	err := opening.Wait()
	// Those that did open must be cleaned up, whatever became of the others.
	for i, entry := range opened {
		if entry != nil {
			r.keepEntry(r.entryKey(targets[i]), entry)
		}
	}
	return err
}

func (r *runner) keepEntry(key [3]string, entry *clusters.Entry) {
	r.later(func(context.Context) error { return entry.Close() })
	r.entries[key] = entry
	traced := entry.Traceable && r.stopTrace != nil
	access := &results.Access{Service: key[0] + "/" + key[1], Address: entry.Address, Via: entry.Via, Traced: traced}
	r.recorder.Event(results.Event{Access: access})
	if traced {
		r.routes.watch(entry)
	}
}
