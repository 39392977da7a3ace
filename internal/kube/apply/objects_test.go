package apply

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func newObjects(t *testing.T, server *kubetest.Server) *Objects {
	objects, err := NewObjects(server.Config(), "shop")
	kubetest.Must(t, err)
	return objects
}

func applyAll(ctx context.Context, objects *Objects, documents ...string) error {
	parsed, err := ParseManifests("test", []byte(strings.Join(documents, "---\n")))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return objects.Apply(ctx, parsed)
}

func TestApplyRetriesOnlyWhatCanHeal(t *testing.T) {
	for _, test := range []struct {
		code    int
		message string
		heals   bool
	}{
		{500, `failed calling webhook "w": connection refused`, true},
		{500, `failed calling webhook "w": x509: certificate signed by unknown authority`, true},
		{404, "the server could not find the requested resource", true},
		{429, "slow down", true},
		{503, "starting", true},
		{503, `admission webhook "w" denied the request: no`, false},
		{422, "spec.size: Invalid value", false},
		{404, `namespaces "shop" not found`, false},
		{500, "failed to create typed patch object", false},
	} {
		t.Run(test.message, func(t *testing.T) {
			server := kubetest.NewServer(t)
			var tries atomic.Int32
			server.On(http.MethodPatch, "/w", func(w http.ResponseWriter) bool {
				return tries.Add(1) == 1 && kubetest.Refuse(w, test.code, "", test.message)
			})
			err := applyAll(t.Context(), newObjects(t, server), kubetest.Widget)
			if test.heals {
				kubetest.Must(t, err)
				kubetest.WantText(t, tries.Load(), "2")
			} else {
				kubetest.WantError(t, err, "Widget/w", test.message)
			}
		})
	}
}

func TestApplyKeepsTheLastCause(t *testing.T) {
	server := kubetest.NewServer(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var tries atomic.Int32
	server.On(http.MethodGet, "/example.test/v1", func(w http.ResponseWriter) bool {
		if tries.Add(1) == 3 {
			cancel()
		}
		return kubetest.Refuse(w, 404, "NotFound", "")
	})
	err := applyAll(ctx, newObjects(t, server), kubetest.Widget)
	kubetest.WantError(t, err, "serves no kind Widget")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("%v is not a cancellation", err)
	}
	err = applyAll(t.Context(), newObjects(t, server), "apiVersion: v1\nkind: ConfigMop\nmetadata: {name: x}")
	kubetest.WantText(t, err, "apply ConfigMop/x: the cluster serves no kind ConfigMop in v1")
}

func TestApplyWaitsForCRDs(t *testing.T) {
	server := kubetest.NewServer(t)
	var polls atomic.Int32
	server.On(http.MethodGet, "/widgets.example.test", func(w http.ResponseWriter) bool {
		kubetest.WantText(t, server.Written(), "[PATCH widgets.example.test]")
		return polls.Add(1) < 3 && kubetest.Reply(w, http.StatusOK, struct{}{})
	})
	kubetest.Must(t, applyAll(t.Context(), newObjects(t, server), kubetest.WidgetCRD, kubetest.Widget))
	kubetest.WantText(t, polls.Load(), "3")

	server = kubetest.NewServer(t)
	clash := strings.Replace(kubetest.WidgetCRD, "Established, status: 'True'",
		"NamesAccepted, status: 'False', message: in use", 1)
	kubetest.WantError(t, applyAll(t.Context(), newObjects(t, server), clash), "names were refused: in use")
}

func TestPatch(t *testing.T) {
	server := kubetest.NewServer(t)
	objects := newObjects(t, server)
	var request atomic.Value
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		request.Store(r.Header.Get("Content-Type") + " " + r.URL.RawQuery)
		return false
	})
	kubetest.Must(t, applyAll(t.Context(), objects, kubetest.ConfigMap("settings")))
	const query = " fieldManager=midflight&fieldValidation=Strict"
	kubetest.WantText(t, request.Load(), "application/apply-patch+yaml"+query+"&force=true")
	for _, test := range [][3]string{
		{"configmap/settings", "", "strategic-merge"}, {"cm/settings", "merge", "merge"},
		{"ConfigMaps.v1./settings", "json", "json"},
	} {
		kubetest.Must(t, objects.Patch(t.Context(), test[0], "", test[1], []byte("{data: {values: "+test[2]+"}}")))
		kubetest.WantText(t, request.Load(), "application/"+test[2]+"-patch+json"+query)
		kubetest.WantText(t, storedSettings(server), test[2])
	}
	kubetest.WantError(t, objects.Patch(t.Context(), "widgets.example.test/w", "other", "merge", []byte("{}")),
		"/namespaces/other/widgets/w not found")
	kubetest.WantError(t, objects.Patch(t.Context(), "settings", "", "", []byte("{}")), "TYPE/NAME")
	kubetest.WantError(t, objects.Patch(t.Context(), "cm/settings", "", "apply", []byte("{}")), "unknown type")
	kubetest.WantError(t, objects.Patch(t.Context(), "cm/settings", "", "", nil), "empty")
}

func storedSettings(server *kubetest.Server) string {
	stored := server.Object("/api/v1/namespaces/shop/configmaps/settings")
	values, _, _ := unstructured.NestedString(stored.Object, "data", "values")
	return values
}
