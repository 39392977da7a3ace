package helm

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

type files = map[string]string

func newObjects(t *testing.T, server *kubetest.Server) *apply.Objects {
	objects, err := apply.NewObjects(server.Config(), "shop")
	kubetest.Must(t, err)
	return objects
}

func applyAll(ctx context.Context, objects *apply.Objects, documents ...string) error {
	parsed, err := apply.ParseManifests("test", []byte(strings.Join(documents, "---\n")))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return objects.Apply(ctx, parsed)
}

func localChart(t *testing.T, version string, extra files) deploy.Version {
	t.Helper()
	dir := kubetest.WriteFiles(t, t.TempDir(), files{"Chart.yaml": "apiVersion: v2\nname: app\nversion: " + version})
	loaded, err := (&chart.Resolver{}).Resolve(t.Context(), kubetest.WriteFiles(t, dir, extra), nil)
	kubetest.Must(t, err)
	return deploy.Version{Chart: loaded}
}
