package apply

import (
	"fmt"
	"path"
	"regexp"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// address locates an object or, with no name, all of a kind. The namespace is empty if the kind has none.
type address struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

func (a address) on(request *rest.Request) *rest.Request {
	request = request.AbsPath(apiPath(a.Resource.GroupVersion())).
		NamespaceIfScoped(a.Namespace, a.Namespace != "").Resource(a.Resource.Resource)
	if a.Name == "" {
		return request
	}
	return request.Name(a.Name)
}

func (a address) describe(kind string) string {
	if a.Namespace == "" {
		return kind + "/" + a.Name
	}
	return fmt.Sprintf("%s/%s in namespace %s", kind, a.Name, a.Namespace)
}

func apiPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}

var objectPath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/([^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?$`)

func parseAddress(urlPath string) (address, error) {
	parts := objectPath.FindStringSubmatch(urlPath)
	if parts == nil {
		return address{}, fmt.Errorf("%s is not the path of an object", urlPath)
	}
	resource := schema.GroupVersionResource{Group: parts[1], Version: parts[2], Resource: parts[4]}
	return address{Resource: resource, Namespace: parts[3], Name: parts[5]}, nil
}
