package e2e

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmclient "github.com/midflight-dev/midflight/internal/deploy/helm"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Only a real API server can show that each kind of write is tied to the object that the guard saw.
func TestAnObjectThatIsReplacedAtTheLastMomentIsUnharmed(t *testing.T) {
	t.Parallel()
	settings, changed := object("ConfigMap", "settings"), object("ConfigMap", "settings, labels: {a: b}")
	type write func(context.Context, *neighbour, *apply.Objects) error
	applyOurs := func(ctx context.Context, n *neighbour, objects *apply.Objects) error {
		return objects.Apply(ctx, n.parse(changed))
	}
	patch := func(patchType, text string) write {
		return func(ctx context.Context, _ *neighbour, objects *apply.Objects) error {
			return objects.Patch(ctx, "cm/settings", "", patchType, []byte(text))
		}
	}
	for name, write := range map[string]write{
		"first apply": applyOurs,
		"apply":       applyOurs,
		"strategic":   patch("strategic", "data: {a: b}"),
		"merge":       patch("merge", "data: {a: b}"),
		"json":        patch("json", "[{op: add, path: /data, value: {a: b}}]"),
		"delete": func(ctx context.Context, n *neighbour, objects *apply.Objects) error {
			resource, err := objects.Resource(ctx, n.parse(settings)[0])
			must(n.T, err)
			return resource.Delete(ctx, "settings", metav1.DeleteOptions{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNeighbour(t)
			meddle := func() {}
			config := n.cluster.RESTConfig()
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(request *http.Request) (*http.Response, error) {
					if request.Method != http.MethodGet {
						meddle()
					}
					return next.RoundTrip(request)
				})
			})
			client, err := helmclient.NewClient(config, "app", n.name, nil)
			must(t, err)
			client.Guard(nil)
			objects, err := apply.NewObjects(client.RESTConfig(), n.name)
			must(t, err)

			if name == "first apply" {
				meddle = sync.OnceFunc(func() { n.makes(settings) })
			} else {
				// The same write goes through while the object is the run's.
				must(t, objects.Apply(t.Context(), n.parse(settings)))
				must(t, write(t.Context(), n, objects))
				must(t, objects.Apply(t.Context(), n.parse(settings)))
				meddle = sync.OnceFunc(func() { n.replaces(settings) })
			}
			if err := write(t.Context(), n, objects); !errors.Is(err, apply.ErrClash) {
				t.Errorf("got %v, want a clash", err)
			}
			must(t, client.Uninstall(t.Context()))
			n.wantUnharmed()
		})
	}
}
