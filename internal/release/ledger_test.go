package release

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func guardedObjects(t *testing.T, client *Client) *Objects {
	objects, err := NewObjects(client.RESTConfig(), "shop")
	check(t, err)
	return objects
}

func (s *apiServer) deleted() (names []string) {
	for _, write := range s.written() {
		if name, deleted := strings.CutPrefix(write, "DELETE "); deleted && !strings.HasPrefix(name, "sh.helm") {
			names = append(names, name)
		}
	}
	return names
}

func wantClash(t *testing.T, err error, object string) {
	t.Helper()
	wantError(t, err, object)
	wantBlame(t, err, nil)
	if !errors.Is(err, ErrClash) {
		t.Errorf("%v is not a clash", err)
	}
}

func TestUninstallTakesFixturesFirstAndSparesWhatWasReplaced(t *testing.T) {
	server := newAPIServer(t)
	client, err := NewClient(server.config(), "web", "shop", nil)
	check(t, err)
	client.Guard(nil)
	objects := guardedObjects(t, client)
	check(t, applyAll(t.Context(), objects, widgetCRD))
	_, err = client.Install(t.Context(), nextChart(t, ""), nil, Options{})
	check(t, err)
	check(t, applyAll(t.Context(), objects, widget, configMap("replaced"), configMap("stuck"), widget))
	_, err = client.Upgrade(t.Context(), nextChart(t, configMap("controller")), nil, Options{})
	check(t, err)
	server.mu.Lock()
	server.objects["/api/v1/namespaces/shop/configmaps/replaced"].SetUID("new")
	server.mu.Unlock()

	server.on(http.MethodDelete, "/stuck", func(w http.ResponseWriter) bool { return refuse(w, 500, "", "not now") })
	wantError(t, client.Uninstall(t.Context()), "configmaps/stuck in namespace shop: not now")
	wantText(t, server.deleted(), "[replaced w controller settings widgets.example.test]")
	wantText(t, server.held(), "[/api/v1/namespaces/shop/configmaps/replaced /api/v1/namespaces/shop/configmaps/stuck]")
}

func TestHelmLeavesAStrangersObjectAlone(t *testing.T) {
	const adoptable = "theirs, labels: {app.kubernetes.io/managed-by: Helm}, " +
		"annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: shop}"
	for name, test := range map[string]struct{ theirs, template string }{
		"a hook":  {"theirs", configMap("theirs, annotations: {helm.sh/hook: pre-upgrade}")},
		"refused": {"theirs", configMap("theirs")},
		"adopted": {adoptable, configMap("theirs")},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := installed(t, nil)
			check(t, applyAll(t.Context(), newObjects(t, server), configMap(test.theirs)))
			before := len(server.written())
			next := nextChart(t, test.template)
			_, err := client.Upgrade(t.Context(), next, nil, Options{})
			wantClash(t, err, "ConfigMap/theirs in namespace shop")
			child, err := client.StartUpgrade(t.Context(), server.kubeconfig(t), next, nil, Options{})
			check(t, err)
			_, err = child.Wait()
			wantClash(t, err, "ConfigMap/theirs in namespace shop")
			check(t, client.Uninstall(t.Context()))
			if writes := server.written()[before:]; strings.Contains(strings.Join(writes, " "), "theirs") {
				t.Errorf("it was written to: %v", writes)
			}
		})
	}
}

func TestAnUpgradeKeepsACRDThatOthersUse(t *testing.T) {
	server, client := installed(t, files{"templates/crd.yaml": widgetCRD})
	check(t, applyAll(t.Context(), newObjects(t, server), widget))
	_, err := client.Upgrade(t.Context(), nextChart(t, ""), nil, Options{})
	wantClash(t, err, "Widget/w in namespace shop")
	wantClash(t, client.Uninstall(t.Context()), "Widget/w in namespace shop")
	wantText(t, server.deleted(), "[settings]")
}

func TestACRDIsKeptIfItsObjectsCannotBeListed(t *testing.T) {
	server, client := installed(t, files{"crds/crd.yaml": widgetCRD})
	server.on(http.MethodGet, "/widgets", func(w http.ResponseWriter) bool { return refuse(w, 403, "Forbidden", "no") })
	wantClash(t, client.Uninstall(t.Context()), "CustomResourceDefinition/widgets.example.test is kept")
	wantText(t, server.deleted(), "[settings]")
}

func TestWhatTheRunsObjectsOwnIsTheRuns(t *testing.T) {
	server, client := installed(t, nil)
	client.ledger.state.Labels = map[string]string{"probe": "this"}
	owners := func(names ...string) (references []metav1.OwnerReference) {
		for _, name := range names {
			uid := server.objects["/api/v1/namespaces/shop/configmaps/"+name].GetUID()
			owner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: uid}
			references = append(references, owner)
		}
		return references
	}
	owned := map[string][]string{
		"child": {"settings"}, "grandchild": {"child"}, "shared": {"child", "loop"}, "loop": {"loop"},
	}
	for name := range owned {
		check(t, applyAll(t.Context(), newObjects(t, server), configMap(name)))
	}
	check(t, applyAll(t.Context(), newObjects(t, server),
		configMap("probed, labels: {probe: this}"), configMap("other, labels: {probe: that}")))
	server.mu.Lock()
	for name, by := range owned {
		server.objects["/api/v1/namespaces/shop/configmaps/"+name].SetOwnerReferences(owners(by...))
	}
	server.mu.Unlock()
	patch := func(name string) error {
		return guardedObjects(t, client).Patch(t.Context(), "cm/"+name, "", "merge", []byte("data: {a: b}"))
	}
	for _, name := range []string{"child", "grandchild", "probed"} {
		check(t, patch(name))
	}
	for _, name := range []string{"shared", "loop", "other"} {
		wantClash(t, patch(name), "ConfigMap/"+name)
	}
}

// loseAnswer has the server create a Job, and calls meanwhile in place of answering.
func (s *apiServer) loseAnswer(meanwhile func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/jobs") {
			return false
		}
		job := `{"apiVersion":"batch/v1","kind":"Job","metadata":{"name":"migrate"}}`
		s.store(httptest.NewRecorder(), r, []byte(job))
		meanwhile()
		<-r.Context().Done()
		return true
	}
}

func TestACreationWhoseAnswerIsLostIsStillRemoved(t *testing.T) {
	chart := nextChart(t, hookJob("migrate", "pre-upgrade"))
	for name, upgrade := range map[string]func(*testing.T, *apiServer, *Client){
		"interrupted": func(t *testing.T, server *apiServer, client *Client) {
			ctx, cancel := context.WithCancel(t.Context())
			server.loseAnswer(cancel)
			_, err := client.Upgrade(ctx, chart, nil, Options{})
			wantError(t, err, "canceled")
		},
		"killed": func(t *testing.T, server *apiServer, client *Client) {
			created := make(chan struct{})
			server.loseAnswer(func() { close(created) })
			child, err := client.StartUpgrade(t.Context(), server.kubeconfig(t), chart, nil, Options{})
			check(t, err)
			<-created
			child.Kill()
			_, err = child.Wait()
			wantError(t, err, "killed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := installed(t, nil)
			upgrade(t, server, client)
			check(t, client.Uninstall(t.Context()))
			wantText(t, server.held(), "[]")
		})
	}
}

func TestAStrangersObjectIsNotTakenForALostCreation(t *testing.T) {
	server, client := installed(t, nil)
	server.on(http.MethodPost, "/configmaps", func(http.ResponseWriter) bool { panic(http.ErrAbortHandler) })
	_, err := client.Upgrade(t.Context(), nextChart(t, configMap("late")), nil, Options{})
	wantError(t, err, "EOF")
	check(t, applyAll(t.Context(), newObjects(t, server), configMap("late")))
	check(t, client.Uninstall(t.Context()))
	if slices.Contains(server.deleted(), "late") {
		t.Error("it was deleted")
	}
}

func TestParseAddress(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/namespaces":                     "{/v1, Resource=namespaces  }",
		"/api/v1/namespaces/shop":                "{/v1, Resource=namespaces  shop}",
		"/api/v1/namespaces/shop/pods":           "{/v1, Resource=pods shop }",
		"/apis/apps/v1/namespaces/shop/things/a": "{apps/v1, Resource=things shop a}",
		"/apis/rbac/v1/clusterroles/system:a":    "{rbac/v1, Resource=clusterroles  system:a}",
	} {
		at, err := parseAddress(path)
		check(t, err)
		wantText(t, at, want)
	}
	_, err := parseAddress("/api/v1/namespaces/shop/pods/a/eviction")
	wantError(t, err, "not the path of an object")
}

// Helm deletes an old hook without looking, so only the guard's own request meets this outage.
func TestAnOutageThatStopsTheGuardIsAnObstacle(t *testing.T) {
	server, client := installed(t, nil)
	server.on(http.MethodGet, "/migrate", func(w http.ResponseWriter) bool { return refuse(w, 503, "", "leaving") })
	met, err := client.WithObstacles(func(client *Client) error {
		_, err := client.Upgrade(t.Context(), nextChart(t, hookJob("migrate", "pre-upgrade")), nil, Options{})
		return err
	})
	wantError(t, err, "leaving")
	wantBlame(t, err, nil)
	wantText(t, met.APIServer, "true")
}
