package helm

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

const configMaps = "/api/v1/namespaces/shop/configmaps/"

func guardedObjects(t *testing.T, client *Client) *apply.Objects {
	objects, err := apply.NewObjects(client.RESTConfig(), "shop")
	kubetest.Must(t, err)
	return objects
}

func deleted(server *kubetest.Server) (names []string) {
	for _, write := range server.Written() {
		if name, deleted := strings.CutPrefix(write, "DELETE "); deleted && !strings.HasPrefix(name, "sh.helm") {
			names = append(names, name)
		}
	}
	return names
}

func wantClash(t *testing.T, err error, object string) {
	t.Helper()
	kubetest.WantError(t, err, object)
	wantBlame(t, err, nil)
	if !errors.Is(err, apply.ErrClash) {
		t.Errorf("%v is not a clash", err)
	}
}

func TestUninstallTakesFixturesFirstAndSparesWhatWasReplaced(t *testing.T) {
	server := kubetest.NewServer(t)
	client, err := NewClient(server.Config(), "web", "shop", nil)
	kubetest.Must(t, err)
	client.Guard(nil)
	objects := guardedObjects(t, client)
	kubetest.Must(t, applyAll(t.Context(), objects, kubetest.WidgetCRD))
	_, err = client.Install(t.Context(), nextChart(t, ""), Options{})
	kubetest.Must(t, err)
	kubetest.Must(t, applyAll(t.Context(), objects, kubetest.Widget, kubetest.ConfigMap("replaced"),
		kubetest.ConfigMap("stuck"),
		kubetest.Widget))
	_, err = client.Upgrade(t.Context(), nextChart(t, kubetest.ConfigMap("controller")), Options{})
	kubetest.Must(t, err)
	server.Edit(configMaps+"replaced", func(object *unstructured.Unstructured) { object.SetUID("new") })

	server.On(http.MethodDelete, "/stuck",
		func(w http.ResponseWriter) bool { return kubetest.Refuse(w, 500, "", "not now") })
	kubetest.WantError(t, client.Uninstall(t.Context()), "configmaps/stuck in namespace shop: not now")
	kubetest.WantText(t, deleted(server), "[replaced w controller settings widgets.example.test]")
	kubetest.WantText(t, server.Held(),
		"[/api/v1/namespaces/shop/configmaps/replaced /api/v1/namespaces/shop/configmaps/stuck]")
}

func TestHelmLeavesAStrangersObjectAlone(t *testing.T) {
	const adoptable = "theirs, labels: {app.kubernetes.io/managed-by: Helm}, " +
		"annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: shop}"
	for name, test := range map[string]struct{ theirs, template string }{
		"a hook":  {"theirs", kubetest.ConfigMap("theirs, annotations: {helm.sh/hook: pre-upgrade}")},
		"refused": {"theirs", kubetest.ConfigMap("theirs")},
		"adopted": {adoptable, kubetest.ConfigMap("theirs")},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := installed(t, nil)
			kubetest.Must(t, applyAll(t.Context(), newObjects(t, server), kubetest.ConfigMap(test.theirs)))
			before := len(server.Written())
			next := nextChart(t, test.template)
			_, err := client.Upgrade(t.Context(), next, Options{})
			wantClash(t, err, "ConfigMap/theirs in namespace shop")
			_, err = client.UpgradeUntil(t.Context(), nil, next, Options{})
			wantClash(t, err, "ConfigMap/theirs in namespace shop")
			kubetest.Must(t, client.Uninstall(t.Context()))
			if writes := server.Written()[before:]; strings.Contains(strings.Join(writes, " "), "theirs") {
				t.Errorf("it was written to: %v", writes)
			}
		})
	}
}

func TestAnUpgradeKeepsACRDThatOthersUse(t *testing.T) {
	server, client := installed(t, files{"templates/crd.yaml": kubetest.WidgetCRD})
	kubetest.Must(t, applyAll(t.Context(), newObjects(t, server), kubetest.Widget))
	_, err := client.Upgrade(t.Context(), nextChart(t, ""), Options{})
	wantClash(t, err, "Widget/w in namespace shop")
	wantClash(t, client.Uninstall(t.Context()), "Widget/w in namespace shop")
	kubetest.WantText(t, deleted(server), "[settings]")
}

func TestACRDIsKeptIfItsObjectsCannotBeListed(t *testing.T) {
	server, client := installed(t, files{"crds/crd.yaml": kubetest.WidgetCRD})
	server.On(http.MethodGet, "/widgets",
		func(w http.ResponseWriter) bool { return kubetest.Refuse(w, 403, "Forbidden", "no") })
	wantClash(t, client.Uninstall(t.Context()), "CustomResourceDefinition/widgets.example.test is kept")
	kubetest.WantText(t, deleted(server), "[settings]")
}

func TestWhatTheRunsObjectsOwnIsTheRuns(t *testing.T) {
	server, client := installed(t, nil)
	owners := func(names ...string) (references []metav1.OwnerReference) {
		for _, name := range names {
			uid := server.Object(configMaps + name).GetUID()
			owner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: uid}
			references = append(references, owner)
		}
		return references
	}
	owned := map[string][]string{
		"child": {"settings"}, "grandchild": {"child"}, "shared": {"child", "loop"}, "loop": {"loop"},
	}
	for name := range owned {
		kubetest.Must(t, applyAll(t.Context(), newObjects(t, server), kubetest.ConfigMap(name)))
	}
	kubetest.Must(t, applyAll(t.Context(), newObjects(t, server),
		kubetest.ConfigMap("probed, labels: {probe: this}"), kubetest.ConfigMap("other, labels: {probe: that}")))
	for name, by := range owned {
		references := owners(by...)
		server.Edit(configMaps+name, func(object *unstructured.Unstructured) { object.SetOwnerReferences(references) })
	}
	patch := func(name string) error {
		return guardedObjects(t, client).Patch(t.Context(), "cm/"+name, "", "merge", []byte("data: {a: b}"))
	}
	for _, name := range []string{"child", "grandchild", "probed"} {
		kubetest.Must(t, patch(name))
	}
	for _, name := range []string{"shared", "loop", "other"} {
		wantClash(t, patch(name), "ConfigMap/"+name)
	}
}

// loseAnswer has the server create a Job, and calls meanwhile in place of answering.
func loseAnswer(server *kubetest.Server, meanwhile func()) {
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/jobs") {
			return false
		}
		job := `{"apiVersion":"batch/v1","kind":"Job","metadata":{"name":"migrate"}}`
		server.Store(httptest.NewRecorder(), r, []byte(job))
		meanwhile()
		<-r.Context().Done()
		return true
	})
}

func TestACreationWhoseAnswerIsLostIsStillRemoved(t *testing.T) {
	chart := nextChart(t, kubetest.HookJob("migrate", "pre-upgrade"))
	for name, upgrade := range map[string]func(*testing.T, *kubetest.Server, *Client){
		"interrupted": func(t *testing.T, server *kubetest.Server, client *Client) {
			ctx, cancel := context.WithCancel(t.Context())
			loseAnswer(server, cancel)
			_, err := client.Upgrade(ctx, chart, Options{})
			kubetest.WantError(t, err, "canceled")
		},
		"killed": func(t *testing.T, server *kubetest.Server, client *Client) {
			created := make(chan struct{})
			loseAnswer(server, func() { close(created) })
			_, err := client.UpgradeUntil(t.Context(), created, chart, Options{})
			kubetest.WantError(t, err, "killed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := installed(t, nil)
			upgrade(t, server, client)
			kubetest.Must(t, client.Uninstall(t.Context()))
			kubetest.WantText(t, server.Held(), "[]")
		})
	}
}

func TestAStrangersObjectIsNotTakenForALostCreation(t *testing.T) {
	server, client := installed(t, nil)
	server.On(http.MethodPost, "/configmaps", func(http.ResponseWriter) bool { panic(http.ErrAbortHandler) })
	_, err := client.Upgrade(t.Context(), nextChart(t, kubetest.ConfigMap("late")), Options{})
	kubetest.WantError(t, err, "EOF")
	kubetest.Must(t, applyAll(t.Context(), newObjects(t, server), kubetest.ConfigMap("late")))
	kubetest.Must(t, client.Uninstall(t.Context()))
	if slices.Contains(deleted(server), "late") {
		t.Error("it was deleted")
	}
}

// Helm deletes an old hook without looking, so only the guard's own request meets this outage.
func TestAnOutageThatStopsTheGuardIsAnObstacle(t *testing.T) {
	server, client := installed(t, nil)
	server.On(http.MethodGet, "/migrate",
		func(w http.ResponseWriter) bool { return kubetest.Refuse(w, 503, "", "leaving") })
	met, err := client.withObstacles(func(client *Client) error {
		_, err := client.Upgrade(t.Context(), nextChart(t, kubetest.HookJob("migrate", "pre-upgrade")), Options{})
		return err
	})
	kubetest.WantError(t, err, "leaving")
	wantBlame(t, err, nil)
	kubetest.WantText(t, met.APIServer, "true")
}
