package clusters

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// Config describes a cluster to make. The zero value is one node of the default image.
type Config struct {
	// Nodes is the total. More than one is a control plane, which runs no workloads, and workers.
	Nodes int
	// Kubernetes is a version such as v1.34.3. A cluster that turns out to run another is an error.
	Kubernetes string
	// NodeImage defaults to $MIDFLIGHT_NODE_IMAGE, $NODE_IMAGE, kindest/node at Kubernetes, then kind's default.
	NodeImage string
	// DNSDomain defaults to cluster.local.
	DNSDomain string
	// RouteLag is the least time between two of kube-proxy's syncs. The default is kube-proxy's own, 1 s.
	RouteLag time.Duration
	// Images are loaded, as by LoadImage, while the cluster's own pods start.
	Images []string
	// Progress, if set, is told of each stage. It is called from one goroutine at a time, and not after Create returns.
	Progress func(string)
}

var versionPattern = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`)

func (c Config) validate() error {
	switch {
	case c.Nodes < 0:
		return fmt.Errorf("a cluster cannot have %d nodes", c.Nodes)
	case c.Kubernetes != "" && !versionPattern.MatchString(c.Kubernetes):
		return fmt.Errorf("the Kubernetes version %q needs three numbers, such as v1.34.3", c.Kubernetes)
	case c.DNSDomain != "" && len(validation.IsDNS1123Subdomain(c.DNSDomain)) > 0:
		return fmt.Errorf("the DNS domain %q is not a lower-case domain name, such as cluster.local", c.DNSDomain)
	case strings.HasPrefix(c.image(), "-"):
		return fmt.Errorf("the node image %q is not an image name", c.image())
	case c.RouteLag < 0:
		return fmt.Errorf("the route lag cannot be %s", c.RouteLag)
	}
	return nil
}

func (c Config) version() string {
	if c.Kubernetes == "" {
		return ""
	}
	return "v" + strings.TrimPrefix(c.Kubernetes, "v")
}

func (c Config) image() string {
	byVersion := defaults.Image
	// Kind's own image has a digest, which holds even if the tag is pushed again for a later kind.
	if c.Kubernetes != "" && !strings.HasPrefix(defaults.Image, "kindest/node:"+c.version()+"@") {
		byVersion = "kindest/node:" + c.version()
	}
	return cmp.Or(c.NodeImage, os.Getenv("MIDFLIGHT_NODE_IMAGE"), os.Getenv("NODE_IMAGE"), byVersion)
}

func (c Config) checkVersion(image, running string) error {
	if release, _, _ := strings.Cut(running, "+"); c.Kubernetes != "" && release != c.version() {
		return fmt.Errorf("the node image %s runs Kubernetes %s, but %s was asked for", image, running, c.version())
	}
	return nil
}

func (c Config) progress(format string, args ...any) {
	if c.Progress != nil {
		c.Progress(fmt.Sprintf(format, args...))
	}
}

// kindConfig completes base, which is a user's own kind configuration or nil.
func (c Config) kindConfig(base *v1alpha4.Cluster) *v1alpha4.Cluster {
	kind := base.DeepCopy()
	if kind == nil {
		kind = &v1alpha4.Cluster{KubeadmConfigPatchesJSON6902: throwawayControlPlane()}
	}
	if len(kind.Nodes) == 0 {
		kind.Nodes = []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}
		for len(kind.Nodes) < c.Nodes {
			kind.Nodes = append(kind.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole})
		}
	}
	for i := range kind.Nodes {
		node := &kind.Nodes[i]
		node.Image = cmp.Or(node.Image, c.image())
	}
	if c.RouteLag > 0 {
		kind.KubeadmConfigPatches = append(kind.KubeadmConfigPatches, routeLagPatch(c.RouteLag))
	}
	if c.DNSDomain != "" {
		kind.KubeadmConfigPatches = append(kind.KubeadmConfigPatches,
			fmt.Sprintf("kind: ClusterConfiguration\nnetworking:\n  dnsDomain: %q\n", c.DNSDomain))
	}
	return kind
}

// throwawayControlPlane drops what only a lasting cluster needs. On a busy machine a slow fsync stalls the API server,
// and a controller that then misses its lease exits in the middle of a roll.
// Flags are a map in kubeadm's v1beta3, which kind uses before Kubernetes 1.36, and a list in v1beta4.
func throwawayControlPlane() []v1alpha4.PatchJSON6902 {
	patch := func(version, operations string) v1alpha4.PatchJSON6902 {
		return v1alpha4.PatchJSON6902{
			Group: "kubeadm.k8s.io", Version: version, Kind: "ClusterConfiguration", Patch: operations,
		}
	}
	return []v1alpha4.PatchJSON6902{
		patch("v1beta3", `[
{"op": "add", "path": "/controllerManager/extraArgs/leader-elect", "value": "false"},
{"op": "add", "path": "/scheduler", "value": {"extraArgs": {"leader-elect": "false"}}},
{"op": "add", "path": "/etcd", "value": {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}}}]`),
		patch("v1beta4", `[
{"op": "add", "path": "/controllerManager/extraArgs/-", "value": {"name": "leader-elect", "value": "false"}},
{"op": "add", "path": "/scheduler", "value": {"extraArgs": [{"name": "leader-elect", "value": "false"}]}},
{"op": "add", "path": "/etcd", "value": {"local": {"extraArgs": [{"name": "unsafe-no-fsync", "value": "true"}]}}}]`),
	}
}
