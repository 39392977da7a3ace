package clusters

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/midflight-dev/midflight/results"
)

// largestDocument is the size that registries allow a manifest. Anything larger is a layer.
const largestDocument = 4 << 20

var errUntagged = errors.New("an image in it has no tag, so no pod could name it")

func readArchiveFile(path string, use func(tar io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var magic [2]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil || magic != [2]byte{0x1f, 0x8b} {
		return use(file)
	}
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	return use(unzipped)
}

// archive is the files of an image tar, with the contents of those that are JSON.
type archive map[string][]byte

// imagesInArchive reads a tar in Docker's format or OCI's, in one pass because it may come from a pipe.
func imagesInArchive(r io.Reader) ([]results.Image, error) {
	files, err := readArchive(r)
	if err != nil {
		return nil, fmt.Errorf("it is not a whole tar: %w", err)
	}
	var images []results.Image
	switch {
	case files["manifest.json"] != nil:
		images, err = files.dockerImages()
	case files["index.json"] != nil:
		images, err = files.ociImages()
	}
	if err == nil && len(images) == 0 {
		err = errors.New("it lists no image in a manifest.json or an index.json; make it with docker save")
	}
	return images, err
}

func readArchive(r io.Reader) (archive, error) {
	files := archive{}
	for entries := tar.NewReader(r); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		var content []byte
		if err == nil && header.Size <= largestDocument {
			content, err = io.ReadAll(entries)
		}
		if err != nil {
			return nil, err
		}
		if !json.Valid(content) {
			content = nil
		}
		files[path.Clean(header.Name)] = content
	}
}

func (a archive) require(names ...string) error {
	for _, name := range names {
		if _, found := a[path.Clean(name)]; !found {
			return fmt.Errorf("it lacks %s, which its manifest lists", name)
		}
	}
	return nil
}

func (a archive) dockerImages() ([]results.Image, error) {
	var manifest []struct {
		Config           string
		RepoTags, Layers []string
	}
	if err := json.Unmarshal(a["manifest.json"], &manifest); err != nil {
		return nil, fmt.Errorf("manifest.json: %w", err)
	}
	var images []results.Image
	for _, entry := range manifest {
		config := a[path.Clean(entry.Config)]
		if config == nil {
			return nil, fmt.Errorf("its image configuration %q is missing or is not JSON", entry.Config)
		}
		if err := a.require(entry.Layers...); err != nil {
			return nil, err
		}
		if len(entry.RepoTags) == 0 {
			return nil, errUntagged
		}
		for _, tag := range entry.RepoTags {
			images = append(images, results.Image{Ref: tag, ID: fmt.Sprintf("sha256:%x", sha256.Sum256(config))})
		}
	}
	return images, nil
}

func (a archive) ociImages() ([]results.Image, error) {
	var index v1.IndexManifest
	if err := json.Unmarshal(a["index.json"], &index); err != nil {
		return nil, fmt.Errorf("index.json: %w", err)
	}
	var images []results.Image
	for _, entry := range index.Manifests {
		ref := cmp.Or(entry.Annotations["io.containerd.image.name"], entry.Annotations["org.opencontainers.image.ref.name"])
		if ref == "" {
			return nil, errUntagged
		}
		id, err := a.configDigest(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
		images = append(images, results.Image{Ref: ref, ID: id})
	}
	return images, nil
}

func blobPath(blob v1.Descriptor) string {
	return path.Join("blobs", blob.Digest.Algorithm, blob.Digest.Hex)
}

// configDigest takes, from an image for several platforms, the one that a local node would run.
func (a archive) configDigest(entry v1.Descriptor) (string, error) {
	if entry.MediaType.IsIndex() {
		var index v1.IndexManifest
		if err := json.Unmarshal(a[blobPath(entry)], &index); err != nil {
			return "", fmt.Errorf("its index is missing or damaged: %w", err)
		}
		for _, child := range index.Manifests {
			if child.MediaType.IsImage() && (child.Platform == nil || child.Platform.Satisfies(v1.Platform{OS: "linux", Architecture: runtime.GOARCH})) {
				return a.configDigest(child)
			}
		}
		return "", fmt.Errorf("it has no image for linux/%s", runtime.GOARCH)
	}
	var manifest v1.Manifest
	if err := json.Unmarshal(a[blobPath(entry)], &manifest); err != nil {
		return "", fmt.Errorf("its manifest is missing or damaged: %w", err)
	}
	for _, blob := range append(manifest.Layers, manifest.Config) {
		if err := a.require(blobPath(blob)); err != nil {
			return "", err
		}
	}
	return manifest.Config.Digest.String(), nil
}
