package clusters

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// largestDocument is the size that registries allow a manifest. Anything larger is a layer.
	largestDocument = 4 << 20

	dockerList, ociList = "manifest.json", "index.json"
	containerdName      = "io.containerd.image.name"
)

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

// blob is a file of an image tar. It has its content only if that is JSON.
type blob struct {
	v1.Descriptor
	content []byte
}

// archive is the files of an image tar, by their paths.
type archive map[string]blob

// readArchive reads a tar in one pass, because it may come from a pipe. It copies all but the lists of images to out.
func readArchive(in io.Reader, out *tar.Writer) (archive, error) {
	files, links := archive{}, map[string]string{}
	entries := tar.NewReader(in)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		name := path.Clean(header.Name)
		switch header.Typeflag {
		case tar.TypeSymlink:
			links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeReg:
			files[name], err = copyBlob(name, header.Size, entries, out)
		}
		if err != nil {
			return nil, err
		}
	}
	for link, target := range links {
		if file, exists := files[target]; exists {
			files[link] = file
		}
	}
	return files, nil
}

func copyBlob(name string, size int64, in io.Reader, out *tar.Writer) (file blob, err error) {
	if name != dockerList && name != ociList {
		if err := out.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
			return file, err
		}
		in = io.TeeReader(in, out)
	}
	var content bytes.Buffer
	if size <= largestDocument {
		in = io.TeeReader(in, &content)
	}
	file.Digest, file.Size, err = v1.SHA256(in)
	if json.Valid(content.Bytes()) {
		file.content = content.Bytes()
	}
	return file, err
}

func writeFile(out *tar.Writer, name string, content []byte) error {
	if err := out.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := out.Write(content)
	return err
}

func jsonBlob[T any](mediaType types.MediaType, document T) (file blob, err error) {
	file.MediaType = mediaType
	file.content, err = json.Marshal(document)
	if err == nil {
		file.Digest, file.Size, err = v1.SHA256(bytes.NewReader(file.content))
	}
	return file, err
}

// images lists the images of a tar in Docker's format or OCI's, each for one platform.
func (a archive) images() ([]archivedImage, error) {
	images, err := a.ociImages()
	if _, isDockers := a[dockerList]; isDockers {
		// Docker's list has the names as they were written, but may lack an image for another platform.
		named, dockerErr := a.dockerImages(images)
		if len(named) > 0 || len(images) == 0 {
			images, err = named, dockerErr
		}
	}
	if err == nil && len(images) == 0 {
		err = errors.New("it lists no image in a manifest.json or an index.json; make it with docker save")
	}
	return images, err
}

// dockerImages prefers the originals from OCI's list, which have the digests that a registry knows.
func (a archive) dockerImages(originals []archivedImage) (images []archivedImage, err error) {
	var list tarball.Manifest
	if err := json.Unmarshal(a[dockerList].content, &list); err != nil {
		return nil, fmt.Errorf("%s: %w", dockerList, err)
	}
	for _, entry := range list {
		image, err := a.dockerImage(entry)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(originals, func(other archivedImage) bool { return other.id == image.id }); at >= 0 {
			image = originals[at]
		}
		image.refs = entry.RepoTags
		images = append(images, image)
	}
	return images, nil
}

func (a archive) dockerImage(entry tarball.Descriptor) (archivedImage, error) {
	config := a[path.Clean(entry.Config)]
	if config.content == nil {
		return archivedImage{}, fmt.Errorf("its image configuration %q is missing or is not JSON", entry.Config)
	}
	config.MediaType = types.DockerConfigJSON
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.DockerManifestSchema2, Config: config.Descriptor}
	for _, name := range entry.Layers {
		layer, exists := a[path.Clean(name)]
		if !exists {
			return archivedImage{}, fmt.Errorf("it lacks %s, which its manifest lists", name)
		}
		layer.MediaType = types.DockerUncompressedLayer // For this type, containerd detects any compression.
		manifest.Layers = append(manifest.Layers, layer.Descriptor)
	}
	file, err := jsonBlob(manifest.MediaType, manifest)
	return archivedImage{id: config.Digest.String(), manifests: []blob{file}}, err
}

func (a archive) ociImages() (images []archivedImage, err error) {
	list, exists := a[ociList]
	if !exists {
		return nil, nil
	}
	var index v1.IndexManifest
	if err := json.Unmarshal(list.content, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", ociList, err)
	}
	for _, entry := range index.Manifests {
		ref := cmp.Or(entry.Annotations[containerdName], entry.Annotations["org.opencontainers.image.ref.name"])
		image, err := a.ociImage(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(ref, entry.Digest.String()), err)
		}
		if ref != "" {
			image.refs = []string{ref}
		}
		images = append(images, image)
	}
	return images, nil
}

func blobPath(blob v1.Descriptor) string {
	return path.Join("blobs", blob.Digest.Algorithm, blob.Digest.Hex)
}

func (a archive) ociImage(entry v1.Descriptor) (archivedImage, error) {
	file := a[blobPath(entry)]
	file.MediaType = entry.MediaType
	if entry.MediaType.IsIndex() {
		image, err := a.choosePlatform(file)
		image.manifests = append(image.manifests, file)
		return image, err
	}
	var manifest v1.Manifest
	if err := json.Unmarshal(file.content, &manifest); err != nil {
		return archivedImage{}, fmt.Errorf("its manifest is missing or damaged: %w", err)
	}
	for _, part := range append(manifest.Layers, manifest.Config) {
		if _, exists := a[blobPath(part)]; !exists {
			return archivedImage{}, fmt.Errorf("it lacks %s, which its manifest lists", blobPath(part))
		}
	}
	return archivedImage{id: manifest.Config.Digest.String(), manifests: []blob{file}}, nil
}

// choosePlatform takes this machine's platform, or else any that is there, which the engine may be able to emulate.
// An engine saves the whole index, but only the platforms that it has pulled.
func (a archive) choosePlatform(file blob) (archivedImage, error) {
	var index v1.IndexManifest
	if err := json.Unmarshal(file.content, &index); err != nil {
		return archivedImage{}, fmt.Errorf("its index is missing or damaged: %w", err)
	}
	for _, wanted := range []v1.Platform{{OS: "linux", Architecture: runtime.GOARCH}, {OS: "linux"}} {
		for _, entry := range index.Manifests {
			if entry.Platform != nil && !entry.Platform.Satisfies(wanted) {
				continue
			}
			if image, err := a.ociImage(entry); err == nil {
				return image, nil
			}
		}
	}
	return archivedImage{}, errors.New("it has no whole image for Linux")
}
