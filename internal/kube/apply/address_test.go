package apply

import (
	"testing"

	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func TestParseAddress(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/namespaces":                     "{/v1, Resource=namespaces  }",
		"/api/v1/namespaces/shop":                "{/v1, Resource=namespaces  shop}",
		"/api/v1/namespaces/shop/pods":           "{/v1, Resource=pods shop }",
		"/apis/apps/v1/namespaces/shop/things/a": "{apps/v1, Resource=things shop a}",
		"/apis/rbac/v1/clusterroles/system:a":    "{rbac/v1, Resource=clusterroles  system:a}",
	} {
		at, err := parseAddress(path)
		kubetest.Must(t, err)
		kubetest.WantText(t, at, want)
	}
	_, err := parseAddress("/api/v1/namespaces/shop/pods/a/eviction")
	kubetest.WantError(t, err, "not the path of an object")
}
