// Package agentimage builds the agent's image from the source that this program carries.
package agentimage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/midflight-dev/midflight"
	"github.com/midflight-dev/midflight/internal/goimage"
	"github.com/midflight-dev/midflight/internal/interrupt"
)

var built = struct {
	sync.Mutex
	byArch map[string]v1.Image
}{byArch: map[string]v1.Image{}}

func build(ctx context.Context, arch string) (v1.Image, error) {
	built.Lock()
	defer built.Unlock()
	if image := built.byArch[arch]; image != nil {
		return image, nil
	}
	source, err := interrupt.TempDir("midflight-agent-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = interrupt.Remove(source) }()
	if err := os.CopyFS(source, midflight.AgentSource); err != nil {
		return nil, err
	}
	image, err := goimage.Image(ctx, filepath.Join(source, "internal", "load", "agent", "program"), arch)
	if err != nil {
		return nil, fmt.Errorf("building the agent's image: %w", err)
	}
	built.byArch[arch] = image
	return image, nil
}

// ForKind writes an image for this machine's architecture to an archive, and returns its name, which follows its content.
func ForKind(ctx context.Context, archive string) (string, error) {
	image, err := build(ctx, runtime.GOARCH)
	if err != nil {
		return "", err
	}
	id, err := image.ConfigName()
	if err != nil {
		return "", err
	}
	tag := fmt.Sprintf("midflight.local/agent:%.12s", id.Hex)
	return tag, Write(ctx, tag, runtime.GOARCH, archive)
}

// Write saves the image as an archive that an engine can load.
func Write(ctx context.Context, tag, arch, archive string) error {
	ref, err := goimage.ParseTag(tag)
	if err != nil {
		return err
	}
	// The file is made first, so that one that exists is refused before the build.
	return interrupt.WriteNew(archive, func(file *os.File) error {
		image, err := build(ctx, arch)
		if err != nil {
			return err
		}
		return tarball.Write(ref, image, file)
	})
}

// Push sends an image for each architecture under one name, with the credentials of `docker login`. It returns their digest.
func Push(ctx context.Context, tag string, arches []string) (name.Digest, error) {
	ref, err := goimage.ParseTag(tag)
	if err != nil {
		return name.Digest{}, err
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range arches {
		image, err := build(ctx, arch)
		if err != nil {
			return name.Digest{}, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	if err := remote.WriteIndex(ref, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return name.Digest{}, fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	return ref.Digest(digest.String()), err
}
