package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/scenarios"
)

// neighbour is someone else who uses the shared cluster. In all its texts, @ stands for a name that is the test's own.
type neighbour struct {
	*testing.T
	cluster *clusters.Cluster
	objects *apply.Objects
	name    string
	// has holds its objects as it left them.
	has []*unstructured.Unstructured
}

// newNeighbour starts with the namespace @.
func newNeighbour(t *testing.T) *neighbour {
	n := &neighbour{T: t, name: "n" + strings.ToLower(rand.Text()[:8])}
	n.cluster = borrow(t.Context(), t, soundLeg(t, scenarios.Flags{}))
	var err error
	n.objects, err = apply.NewObjects(n.cluster.RESTConfig(), n.name)
	must(t, err)
	n.makes(object("Namespace", "@"))
	return n
}

func (n *neighbour) named(text string) string { return strings.ReplaceAll(text, "@", n.name) }

// object writes a manifest. The name may be followed by more of the metadata.
func object(kind, name string) string {
	version := map[string]string{"ClusterRole": "rbac.authorization.k8s.io/v1", "Box": "@.test/v1", "Bag": "@.test/v1"}
	if version[kind] == "" {
		version[kind] = "v1"
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\n", version[kind], kind, name)
}

func hook(kind, name, events string) string {
	return object(kind, fmt.Sprintf("%s, annotations: {helm.sh/hook: '%s'}", name, events))
}

func crd(kind string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.@.test}
spec:
  group: @.test
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, kind, strings.ToLower(kind))
}

func (n *neighbour) parse(manifests ...string) []*unstructured.Unstructured {
	objects, err := apply.ParseManifests("manifests", []byte(n.named(strings.Join(manifests, ""))))
	must(n.T, err)
	return objects
}

// find returns nil if there is no such object.
func (n *neighbour) find(object *unstructured.Unstructured) *unstructured.Unstructured {
	path := "/apis/" + object.GetAPIVersion()
	if object.GetAPIVersion() != "v1" {
		err := n.cluster.Client().Discovery().RESTClient().Get().AbsPath(path).Do(n.Context()).Error()
		if apierrors.IsNotFound(err) {
			return nil
		}
	}
	resource, err := n.objects.Resource(n.Context(), object)
	must(n.T, err)
	found, err := resource.Get(n.Context(), object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	must(n.T, err)
	return found
}

func (n *neighbour) makes(manifests ...string) {
	for _, object := range n.parse(manifests...) {
		must(n.T, n.objects.Apply(n.Context(), []*unstructured.Unstructured{object}))
		n.has = append(n.has, n.find(object))
		n.tidiesUp(object)
	}
}

func (n *neighbour) tidiesUp(object *unstructured.Unstructured) {
	resource, err := n.objects.Resource(n.Context(), object)
	must(n.T, err)
	n.Cleanup(func() { _ = resource.Delete(context.Background(), object.GetName(), metav1.DeleteOptions{}) })
}

// replaces deletes an object of the run's, and makes its own under that name.
func (n *neighbour) replaces(manifest string) {
	object := n.parse(manifest)[0]
	resource, err := n.objects.Resource(n.Context(), object)
	must(n.T, err)
	must(n.T, resource.Delete(n.Context(), object.GetName(), metav1.DeleteOptions{}))
	n.makes(manifest)
}

func (n *neighbour) wantUnharmed() {
	n.Helper()
	for _, was := range n.has {
		now := n.find(was)
		if now == nil || now.GetUID() != was.GetUID() || now.GetResourceVersion() != was.GetResourceVersion() {
			n.Errorf("%s/%s was deleted or changed", was.GetKind(), was.GetName())
		}
	}
}

func (n *neighbour) wantGone(manifests ...string) {
	n.Helper()
	for _, object := range n.parse(manifests...) {
		if n.find(object) != nil {
			n.Errorf("%s/%s is left", object.GetKind(), object.GetName())
		}
	}
}

func (n *neighbour) wantSaid(said string, parts ...string) {
	n.Helper()
	for _, part := range parts {
		if !strings.Contains(said, n.named(part)) {
			n.Errorf("%q is not in:\n%s", n.named(part), said)
		}
	}
}

type files = map[string]string

// scenario writes two charts that hold only the Service web, with more files, and returns the scenario's path.
func (n *neighbour) scenario(settings string, more files) string {
	service := object("Service", "web") + "spec: {selector: {app: web}, ports: [{port: 80}]}"
	all := files{
		"scenario.yaml":          "release: app\ntargets: [web:80/]\ntiming: {settle: 1s}\n" + settings,
		"old/Chart.yaml":         "{apiVersion: v2, name: app, version: 1.0.0}",
		"new/Chart.yaml":         "{apiVersion: v2, name: app, version: 2.0.0}",
		"old/templates/web.yaml": service,
		"new/templates/web.yaml": service,
	}
	maps.Copy(all, more)
	dir := n.TempDir()
	for name, text := range all {
		must(n.T, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(n.T, os.WriteFile(filepath.Join(dir, name), []byte(n.named(text)), 0o644))
	}
	return filepath.Join(dir, "scenario.yaml")
}

// run calls each of before just ahead of the step whose title starts so. It returns what the run said.
func (n *neighbour) run(scenario string, options harness.Options, before map[string]func()) (string, *harness.Outcome) {
	legs, err := scenarios.Load(scenario, scenarios.Flags{})
	must(n.T, err)
	// These charts never serve, so a run that gets as far as the load is stopped.
	ctx, stop := context.WithCancel(n.Context())
	defer stop()
	var said strings.Builder
	options.Out, options.Progress = runDir(n.T), func(line string) {
		fmt.Fprintln(&said, line)
		for title, act := range before {
			if regexp.MustCompile(`\d/\d+ ` + regexp.QuoteMeta(title)).MatchString(line) {
				act()
			}
		}
		if strings.Contains(line, "wait until every stream is served") {
			stop()
		}
	}
	if options.Cluster == nil {
		options.Cluster = n.cluster
	}
	outcome, err := harness.Run(ctx, legs[0], options)
	if _, missing := os.Stat(options.Out); outcome == nil && missing == nil {
		n.Error("a run that did not start left a directory")
	}
	return fmt.Sprint(said.String(), err), outcome
}
