package main

import (
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/midflight-dev/midflight/clusters"
)

func TestTheAgentsImageIsTheSameSavedOrPushed(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, archive := strings.TrimPrefix(server.URL, "http://")+"/agent:1", filepath.Join(t.TempDir(), "agent.tar")
	var said strings.Builder
	agentImage := func(args ...string) int {
		said.Reset()
		return execute(t.Context(), append([]string{"agent-image", tag}, args...), &said, &said)
	}
	if agentImage("--out", archive) != exitPass || agentImage("--push", "--arch", runtime.GOARCH) != exitPass {
		t.Fatal(&said)
	}
	digest, err := name.NewDigest(strings.TrimSpace(said.String()))
	if err != nil {
		t.Fatal(err)
	}
	pushed, err := remote.Image(digest, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		t.Fatal(err)
	}
	id, _ := pushed.ConfigName()
	if saved, err := clusters.InspectImage(t.Context(), archive); err != nil || saved[0].ID != id.String() {
		t.Errorf("it saved %v (%v), and pushed %s", saved, err, id)
	}
	for want, args := range map[string][]string{
		"file exists": {"--out", archive}, "one of --push and --out": nil,
		"one architecture": {"--out", "a.tar", "--arch", "amd64,arm64"},
	} {
		if code := agentImage(args...); code != exitBadInput || !strings.Contains(said.String(), want) {
			t.Errorf("%q: exit %d, %s", args, code, &said)
		}
	}
}
