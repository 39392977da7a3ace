// Package patch changes rendered objects, and tells how two of them differ.
package patch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/results"
)

// Patch is a strategic merge patch of one object of a release.
type Patch struct {
	Object results.ObjectRef
	Data   json.RawMessage
	// Home is the release's namespace.
	Home string
}

// Set is patches that apply in order.
type Set []Patch

// Names reports whether the patch is for an object.
func (p Patch) Names(object *unstructured.Unstructured) bool {
	return object.GetKind() == p.Object.Kind && object.GetName() == p.Object.Name &&
		cmp.Or(object.GetNamespace(), p.Home) == cmp.Or(p.Object.Namespace, p.Home)
}

// Apply returns the patched object, and leaves the one that it is given as it was.
func (s Set) Apply(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	for _, p := range s {
		if !p.Names(object) {
			continue
		}
		patched, err := p.apply(object)
		if err != nil {
			return nil, fmt.Errorf("patching %s: %w", p.Object, err)
		}
		if suits(object, patched) {
			object = patched
		}
	}
	return object, nil
}

func (p Patch) apply(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	original, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, p.Data, typed)
	if err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	return patched, patched.UnmarshalJSON(merged)
}

var (
	containerName = regexp.MustCompile(`ontainers\[[^]]*\]\.name$`)
	ownHook       = regexp.MustCompile(`^(.*\.preStop)\.(exec|httpGet|tcpSocket)\.`)
)

// suits is false for a patch that was made for the other release, and here would add a container, put a sleep beside
// a preStop hook that does other work, or cut a pod's time to leave.
func suits(before, after *unstructured.Unstructured) bool {
	was, now := LeavesOf(before), LeavesOf(after)
	for path, leaf := range now {
		old, existed := was[path]
		isTimeToLeave := strings.HasSuffix(path, ".sleep.seconds") || strings.HasSuffix(path, "GracePeriodSeconds")
		hook := ownHook.FindStringSubmatch(path)
		switch {
		case !existed && containerName.MatchString(path),
			existed && isTimeToLeave && leaf.number() < old.number(),
			hook != nil && now[hook[1]+".sleep.seconds"].Value != nil:
			return false
		}
	}
	return true
}

// ApplyToManifests is a post-renderer.
func (s Set) ApplyToManifests(manifests []byte) ([]byte, error) {
	objects, err := apply.ParseManifests("the manifests", manifests)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	for _, object := range objects {
		patched, err := s.Apply(object)
		if err != nil {
			return nil, err
		}
		text, err := yaml.Marshal(patched.Object)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&out, "---\n%s", text)
	}
	return out.Bytes(), nil
}
