package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"slices"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

var namespace = os.Getenv("NAMESPACE")

// newShelf is of a group that is named after the namespace, so that releases can share a cluster.
func newShelf() *unstructured.Unstructured {
	shelf := &unstructured.Unstructured{}
	shelf.SetGroupVersionKind(schema.GroupVersionKind{Group: namespace + ".midflight.test", Version: "v1", Kind: "Shelf"})
	return shelf
}

func runController(ctx context.Context) error {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	m, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Cache:         cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Metrics:       server.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{CertDir: "/tls"}),
	})
	if err != nil {
		return err
	}
	defaulter := &admission.Webhook{Handler: admission.HandlerFunc(applyDefaults)}
	m.GetWebhookServer().Register("/default", oneRequestEach(defaulter))
	api := client.WithFieldOwner(m.GetClient(), "shelf-controller-"+version)
	shelves := &reconciler{Client: api, touched: map[string]bool{}}
	if err := ctrl.NewControllerManagedBy(m).For(newShelf()).Complete(shelves); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/ready", func(w http.ResponseWriter, r *http.Request) {
		if err := m.GetWebhookServer().StartedChecker()(r); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	routes.HandleFunc("/shelves/{name}", func(w http.ResponseWriter, r *http.Request) {
		shelf := newShelf()
		err := api.Get(r.Context(), client.ObjectKey{Namespace: namespace, Name: r.PathValue("name")}, shelf)
		if err != nil || shelf.Object["status"] == nil {
			http.Error(w, "no such shelf yet", http.StatusNotFound)
		}
	})
	if err := m.Add(manager.RunnableFunc(func(ctx context.Context) error { return serve(ctx, routes) })); err != nil {
		return err
	}
	return m.Start(ctx)
}

// applyDefaults gives a tier only to a new shelf, and a tag on every write.
func applyDefaults(_ context.Context, request admission.Request) admission.Response {
	shelf := newShelf()
	if err := shelf.UnmarshalJSON(request.Object.Raw); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	spec := specOf(shelf)
	if !isCandidate {
		return admission.Allowed("")
	}
	if setting("VALIDATE", "always") && request.Operation == admissionv1.Update && spec["tier"] == nil {
		return admission.Denied("a shelf needs a tier")
	}
	if spec["tier"] == nil && request.Operation == admissionv1.Create {
		spec["tier"] = defaultTier
	}
	tags, _ := spec["tags"].([]any)
	if setting("TAG", "append") || (setting("TAG", "ensure") && !slices.Contains(tags, "stocked")) {
		spec["tags"] = append(tags, "stocked")
	}
	defaulted, err := json.Marshal(shelf.Object)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, defaulted)
}
