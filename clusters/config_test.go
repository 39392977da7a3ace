package clusters

import (
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNodeImagePrecedence(t *testing.T) {
	for _, test := range []struct {
		config            Config
		own, shared, want string
	}{
		{Config{NodeImage: "set", Kubernetes: "1.34.3"}, "own", "shared", "set"},
		{Config{Kubernetes: "1.34.3"}, "own", "shared", "own"},
		{Config{Kubernetes: "1.34.3"}, "", "shared", "shared"},
		{Config{Kubernetes: "1.34.3"}, "", "", "kindest/node:v1.34.3"},
		{Config{Kubernetes: "v1.34.3"}, "", "", "kindest/node:v1.34.3"},
		{Config{Kubernetes: "1.37.0"}, "", "", defaults.Image},
		{Config{}, "", "", defaults.Image},
	} {
		t.Setenv("MIDFLIGHT_NODE_IMAGE", test.own)
		t.Setenv("NODE_IMAGE", test.shared)
		if got := test.config.image(); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestScriptKnowsKindsDefaultImage(t *testing.T) {
	script, err := os.ReadFile("../scripts/with-engine")
	must(t, err)
	if !strings.Contains(string(script), "kind_default="+defaults.Image+"\n") {
		t.Errorf("set kind_default in scripts/with-engine to %s", defaults.Image)
	}
}

func TestAnotherVersionIsAnError(t *testing.T) {
	config := Config{Kubernetes: "1.34.3"}
	must(t, config.checkVersion("node", "v1.34.3"))
	must(t, config.checkVersion("node", "v1.34.3+build"))
	must(t, Config{}.checkVersion("node", "v1.30.0"))
	wantError(t, config.checkVersion("node", "v1.34.30"), "runs Kubernetes v1.34.30, but v1.34.3 was asked for")
}

func TestBadConfigIsRefused(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for text, config := range map[string]Config{
		"-1 nodes":      {Nodes: -1},
		"three numbers": {Kubernetes: "1.34"},
		"DNS domain":    {DNSDomain: "a\nb: c"},
		"route lag":     {RouteLag: -1},
		"not an image":  {NodeImage: "--help"},
	} {
		_, err := Create(t.Context(), config)
		wantError(t, err, text)
	}
}

func TestKindConfig(t *testing.T) {
	kind := Config{Nodes: 3, NodeImage: "node", DNSDomain: "corp.test"}.kindConfig(nil)
	if len(kind.Nodes) != 3 || kind.Nodes[0].Role != v1alpha4.ControlPlaneRole || kind.Nodes[0].ExtraPortMappings != nil {
		t.Fatalf("nodes: %+v", kind.Nodes)
	}
	for _, node := range kind.Nodes[1:] {
		if node.Role != v1alpha4.WorkerRole || node.Image != "node" || node.ExtraPortMappings != nil {
			t.Errorf("worker: %+v", node)
		}
	}
	if !strings.Contains(strings.Join(kind.KubeadmConfigPatches, ""), `dnsDomain: "corp.test"`) {
		t.Errorf("patches: %q", kind.KubeadmConfigPatches)
	}
}

func TestOwnKindConfigWins(t *testing.T) {
	base := &v1alpha4.Cluster{Nodes: []v1alpha4.Node{
		{Role: v1alpha4.WorkerRole, Image: "theirs"}, {Role: v1alpha4.ControlPlaneRole},
	}}
	kind := Config{Nodes: 5, NodeImage: "ours"}.kindConfig(base)
	if len(kind.Nodes) != 2 || kind.Nodes[0].Image != "theirs" || kind.Nodes[1].Image != "ours" ||
		kind.KubeadmConfigPatchesJSON6902 != nil {
		t.Errorf("got %+v", kind)
	}
}
