// Package agentimage provides the image of the agent that matches this program.
package agentimage

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/midflight-dev/midflight/internal/goimage"
	"github.com/midflight-dev/midflight/internal/interrupt"
)

// ForKind writes an image for this machine's architecture to an archive. It returns a name that follows its content.
func ForKind(ctx context.Context, archive string) (string, error) {
	image, err := find(ctx, runtime.GOARCH)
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
		image, err := find(ctx, arch)
		if err != nil {
			return err
		}
		return tarball.Write(ref, image, file)
	})
}

// Push sends an image for each architecture under one name, with the credentials of `docker login`.
// It returns the digest of their index.
func Push(ctx context.Context, tag string, arches []string) (name.Digest, error) {
	ref, err := goimage.ParseTag(tag)
	if err != nil {
		return name.Digest{}, err
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range arches {
		image, err := find(ctx, arch)
		if err != nil {
			return name.Digest{}, err
		}
		descriptor := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: descriptor})
	}
	err = remote.WriteIndex(ref, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return name.Digest{}, fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	return ref.Digest(digest.String()), err
}
