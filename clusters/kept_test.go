package clusters

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

func keptOnPaper(t *testing.T) *Kept {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	home, err := homeOf("dev")
	if err == nil {
		err = os.Mkdir(string(home), 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	info := results.Cluster{Name: "midflight-abc", Kubernetes: "v1.34.3+k", Nodes: 2}
	if err := home.write(keptRecord{Shape: shapeOf(Config{Nodes: 2, NodeImage: "node:1"}), Info: info}); err != nil {
		t.Fatal(err)
	}
	kept, err := FindKept("dev")
	if err != nil {
		t.Fatal(err)
	}
	return kept
}

func TestAKeptClusterRefusesALegThatAsksForAnother(t *testing.T) {
	kept := keptOnPaper(t)
	for _, c := range []struct {
		config Config
		says   string
	}{
		{Config{}, ""},
		{Config{Nodes: 2, Kubernetes: "1.34.3", NodeImage: "node:1", DNSDomain: "cluster.local"}, ""},
		{Config{Nodes: 3}, "2 of the 3 nodes"},
		{Config{Kubernetes: "v1.33.0"}, "Kubernetes v1.34.3, not v1.33.0"},
		{Config{NodeImage: "node:2"}, "node:1, not node:2"},
		{Config{DNSDomain: "corp"}, "cluster.local, not corp"},
		{Config{RouteLag: time.Second}, "0s, not 1s"},
	} {
		err := CheckLease(kept, c.config)
		if (err == nil) != (c.says == "") || (err != nil && !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%+v: got %v, want %q", c.config, err, c.says)
		}
	}
}

func TestOnlyAPlainNameOfAKeptClusterIsFound(t *testing.T) {
	keptOnPaper(t)
	for name, says := range map[string]string{"other": "cluster up other", "../dev": "cannot name", "": "cannot name"} {
		if _, err := FindKept(name); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", name, err, says)
		}
	}
}

func TestOneCommandAtATimeHasAKeptCluster(t *testing.T) {
	first := keptOnPaper(t)
	if err := first.takeTurn(t.Context(), func(string) { t.Error("the first had to wait") }); err != nil {
		t.Fatal(err)
	}
	second, err := FindKept("dev")
	if err != nil {
		t.Fatal(err)
	}
	if state := second.state(t.Context()); state != "in use" {
		t.Errorf("its state is %q", state)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := second.Open(ctx, func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("the second did not wait: %v", err)
	}
}
