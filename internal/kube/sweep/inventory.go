// Package sweep returns a cluster that midflight keeps to the objects that it had when it was new.
package sweep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
)

// Cluster is what a sweep works on.
type Cluster struct {
	Discovery discovery.DiscoveryInterface
	Objects   dynamic.Interface
}

// Inventory is the objects of a new cluster, but for those that others own.
type Inventory map[types.UID]Entry

// Entry is one object of a new cluster.
type Entry struct {
	Name string `json:"name"`
	// Content is empty for an object that the cluster itself keeps changing.
	Content digest.Digest `json:"content,omitempty"`
}

var (
	// transientKinds come and go with no one's help.
	transientKinds = []string{"IPAddress", "CertificateSigningRequest"}
	restlessKinds  = []string{"Lease", "Endpoints", "EndpointSlice"}
)

const listsAtOnce = 8

// object is one that was found on the cluster.
type object struct {
	*unstructured.Unstructured
	resource schema.GroupVersionResource
}

func (o object) String() string {
	if o.GetNamespace() == "" {
		return o.GetKind() + "/" + o.GetName()
	}
	return o.GetKind() + "/" + o.GetName() + " in " + o.GetNamespace()
}

// isTransient also covers kubeadm's token for joining, and the signature by it, which expire after a day.
func (o object) isTransient() bool {
	secretType, _, _ := unstructured.NestedString(o.Object, "type")
	return slices.Contains(transientKinds, o.GetKind()) || secretType == "bootstrap.kubernetes.io/token" ||
		o.String() == "ConfigMap/cluster-info in kube-public"
}

// content covers what a chart or a step could have changed.
func (o object) content() digest.Digest {
	if slices.Contains(restlessKinds, o.GetKind()) {
		return ""
	}
	fields := maps.Clone(o.Object)
	delete(fields, "status")
	fields["metadata"] = []map[string]string{o.GetLabels(), o.GetAnnotations()}
	text, _ := json.Marshal(fields) // It was JSON a moment ago.
	return digest.FromBytes(text)
}

// TakeInventory lists a new cluster's objects.
func (c Cluster) TakeInventory(ctx context.Context) (Inventory, error) {
	objects, err := c.list(ctx)
	inventory := Inventory{}
	for uid, found := range objects {
		if len(found.GetOwnerReferences()) == 0 {
			inventory[uid] = Entry{Name: found.String(), Content: found.content()}
		}
	}
	return inventory, err
}

// list returns what it could read with any error, since a release's own API may be down until the sweep removes it.
func (c Cluster) list(ctx context.Context) (map[types.UID]object, error) {
	served, discoveryErr := discovery.ServerPreferredResources(c.Discovery)
	removable := discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served)
	resources, err := discovery.GroupVersionResources(removable)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var lists errgroup.Group
	lists.SetLimit(listsAtOnce)
	objects := map[types.UID]object{}
	for resource := range resources {
		lists.Go(func() error {
			found, err := c.listOne(ctx, resource)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(objects, found)
			return err
		})
	}
	return objects, errors.Join(lists.Wait(), discoveryErr)
}

func (c Cluster) listOne(ctx context.Context, resource schema.GroupVersionResource) (map[types.UID]object, error) {
	if resource.Resource == "events" {
		return nil, nil // There may be thousands.
	}
	list, err := c.Objects.Resource(resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	objects := map[types.UID]object{}
	for i := range list.Items {
		found := object{&list.Items[i], resource}
		if !found.isTransient() {
			objects[found.GetUID()] = found
		}
	}
	return objects, nil
}
