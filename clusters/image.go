package clusters

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/midflight-dev/midflight/results"
)

// archivedImage is an image for one platform.
type archivedImage struct {
	// id is the digest of its configuration.
	id string
	// refs are the names that the user knows it by, and aliases those that the engine adds.
	refs, aliases []string
	// manifests holds its own manifest, and then each index that leads to it.
	manifests []blob
}

// names lists every name by which a pod can ask for the image.
func (i archivedImage) names() (names []reference.Named) {
	for _, ref := range slices.Concat(i.refs, i.aliases) {
		name, err := reference.ParseDockerRef(ref)
		if err != nil {
			continue // No pod can name it so either.
		}
		names = append(names, name)
		for _, manifest := range i.manifests {
			pinned, err := reference.WithDigest(reference.TrimNamed(name), digest.Digest(manifest.Digest.String()))
			if err == nil {
				names = append(names, pinned)
			}
		}
	}
	return names
}

// manifestFor returns a name's tag or digest, and what a registry would answer. An engine may not have kept that.
func (i archivedImage) manifestFor(name reference.Named) (version string, manifest blob, isKnown bool) {
	pinned, isPinned := name.(reference.Digested)
	if !isPinned {
		return name.(reference.Tagged).Tag(), i.manifests[0], true
	}
	version = pinned.Digest().String()
	for _, manifest := range i.manifests {
		if manifest.Digest.String() == version {
			return version, manifest, true
		}
	}
	return version, blob{}, false
}

// fullName is an image's name as containerd has it. A digest displaces a tag.
func fullName(ref string) string {
	if name, err := reference.ParseDockerRef(ref); err == nil {
		return name.String()
	}
	return ref
}

// LoadImage puts the images of a tar, or one from the local engine, on every node, unless it has done so already.
// On a cluster that midflight made, a pod that pulls such an image gets it too.
func (c *Cluster) LoadImage(ctx context.Context, refOrTar string) error {
	if len(c.nodes) == 0 {
		return fmt.Errorf("loading %s: %w; push it to a registry that they can reach", refOrTar, ErrNoNodeAccess)
	}
	source, err := findImage(ctx, refOrTar)
	if err != nil {
		return err
	}
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	isMissing := func(image results.Image) bool { return c.loaded[fullName(image.Ref)] != image.ID }
	if !slices.ContainsFunc(source.images, isMissing) {
		return nil
	}
	for _, image := range source.images {
		delete(c.loaded, fullName(image.Ref)) // A load that fails may still move the tag on some nodes.
	}
	err = c.eachNode(func(node string) error { return c.loadOnto(ctx, node, source) })
	if err != nil {
		return fmt.Errorf("loading %s: %w", refOrTar, errors.Join(context.Cause(ctx), err))
	}
	for _, image := range source.images {
		c.loaded[fullName(image.Ref)] = image.ID
	}
	return nil
}

// loadImages keeps their order, since a later one may take an earlier one's tag.
func (c *Cluster) loadImages(ctx context.Context, refsOrTars []string) error {
	for _, image := range refsOrTars {
		if err := c.LoadImage(ctx, image); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) loadOnto(ctx context.Context, node string, source imageSource) error {
	reader, writer := io.Pipe()
	imported := make(chan error, 1)
	go func() {
		target := importingNode{c.nodes[slices.Index(c.nodeNames(), node)], ctx}
		imported <- withCommandOutput(nodeutils.LoadImageArchive(target, reader))
		reader.Close()
	}()
	images, index, err := writeLayout(ctx, source, writer)
	writer.CloseWithError(err)
	importErr := <-imported
	if err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return err
	}
	if importErr != nil {
		return importErr
	}
	c.identities.add(images, index)
	return c.publish(ctx, node, images)
}

// writeLayout writes the source as an OCI layout in which each name leads straight to one platform's manifest.
// The source's own index may list platforms that it lacks, and an import would fail on those.
func writeLayout(ctx context.Context, source imageSource, to io.Writer) ([]archivedImage, v1.Hash, error) {
	out := tar.NewWriter(to)
	images, err := source.copyTo(ctx, out)
	if err != nil {
		return nil, v1.Hash{}, err
	}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, image := range images {
		manifest := image.manifests[0]
		if err := writeFile(out, blobPath(manifest.Descriptor), manifest.content); err != nil {
			return nil, v1.Hash{}, err
		}
		for _, name := range image.names() {
			manifest.Annotations = map[string]string{containerdName: name.String()}
			index.Manifests = append(index.Manifests, manifest.Descriptor)
		}
	}
	list, err := jsonBlob(index.MediaType, index)
	return images, list.Digest, errors.Join(err,
		writeFile(out, "oci-layout", []byte(`{"imageLayoutVersion": "1.0.0"}`)),
		writeFile(out, ociList, list.content),
		out.Close())
}

// importingNode gives a context to kind's helpers, which take none. It also has their commands take turns with those
// of other runs on the node, since containerd fails one of two imports of the same image.
type importingNode struct {
	nodes.Node
	ctx context.Context
}

func (n importingNode) Command(command string, args ...string) kindexec.Cmd {
	return n.CommandContext(n.ctx, "flock", append([]string{"/run/midflight-import.lock", command}, args...)...)
}
