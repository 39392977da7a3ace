package clusters

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/midflight-dev/midflight/results"
)

func tarOf(t *testing.T, dir string) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	must(t, w.AddFS(os.DirFS(dir)))
	must(t, w.Close())
	return out.Bytes()
}

func TestInspectImage(t *testing.T) {
	image, err := random.Image(4096, 2)
	must(t, err)
	digest, err := image.ConfigName()
	must(t, err)
	var docker, zipped, untagged bytes.Buffer
	must(t, tarball.Write(name.MustParseReference("app:latest"), image, &docker))
	must(t, tarball.Write(name.MustParseReference("app").Context().Digest(digest.String()), image, &untagged))
	zip := gzip.NewWriter(&zipped)
	_, err = zip.Write(docker.Bytes())
	must(t, err)
	must(t, zip.Close())
	oci, err := layout.Write(t.TempDir(), empty.Index)
	must(t, err)
	must(t, oci.AppendImage(image, layout.WithAnnotations(map[string]string{"io.containerd.image.name": "app:latest"})))

	dir := fakeDocker(t, `image) [ "$6" = app:latest ] && echo sha256:not-the-config-digest ;;
save) cat docker.tar ;;`)
	write := func(file string, content []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, file), content, 0o644))
		return filepath.Join(dir, file)
	}
	for _, source := range []string{
		write("docker.tar", docker.Bytes()), write("z.tgz", zipped.Bytes()), write("oci.tar", tarOf(t, string(oci))),
		"app:latest", "app",
	} {
		got, err := InspectImage(t.Context(), source)
		if want := []results.Image{{Ref: "app:latest", ID: digest.String()}}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", source, got, err)
		}
	}
	for source, text := range map[string]string{
		write("cut.tar", docker.Bytes()[:3000]):  "not a whole tar",
		write("text.tar", []byte("hello")):       "not a whole tar",
		write("none.tar", tarOf(t, t.TempDir())): "lists no image",
		write("bare.tar", untagged.Bytes()):      "has no tag",
		"absent.tar":                             "no such file",
		"other:1":                                "has no image other:1",
		"Not An Image":                           "neither a file nor",
	} {
		_, err := InspectImage(t.Context(), source)
		wantError(t, err, text)
	}
}

// The engine's containerd store saves an index that lists platforms which it never pulled.
func TestAnIndexWithMissingPlatformsIsLoadedForOne(t *testing.T) {
	for _, present := range []string{runtime.GOARCH, "riscv64"} {
		index, images := v1.ImageIndex(empty.Index), map[string]v1.Image{}
		for _, architecture := range []string{"s390x", runtime.GOARCH, "riscv64"} {
			image, err := random.Image(64, 1)
			must(t, err)
			images[architecture] = image
			platform := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}
			index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: platform})
		}
		saved, err := layout.Write(t.TempDir(), empty.Index)
		must(t, err)
		must(t, saved.AppendIndex(index, layout.WithAnnotations(map[string]string{containerdName: "app:1"})))
		for _, absent := range []string{"s390x", runtime.GOARCH} {
			config, err := images[absent].ConfigName()
			must(t, err)
			if absent != present {
				must(t, saved.RemoveBlob(config))
			}
		}
		source := imageSource{location: filepath.Join(t.TempDir(), "saved.tar")}
		must(t, os.WriteFile(source.location, tarOf(t, string(saved)), 0o644))
		wantOnlyManifest(t, source, images[present])
	}
}

func wantOnlyManifest(t *testing.T, source imageSource, image v1.Image) {
	t.Helper()
	var written bytes.Buffer
	_, _, err := writeLayout(t.Context(), source, &written)
	must(t, err)
	files, err := readArchive(&written, tar.NewWriter(&bytes.Buffer{}))
	must(t, err)
	named, err := files.images()
	must(t, err)
	want, err := image.Digest()
	must(t, err)
	// The names are the tag, the digest of the manifest, and that of the index.
	if len(named) != 3 || slices.ContainsFunc(named, func(got archivedImage) bool {
		return len(got.manifests) != 1 || got.manifests[0].Digest != want
	}) {
		t.Errorf("the node is given %+v, want three names for %s", named, want)
	}
}

func TestCheckImages(t *testing.T) {
	digest := func(digit string) string { return "sha256:" + strings.Repeat(digit, 64) }
	loaded, pushed, other := results.Image{Ref: "app:1", ID: digest("1")}, "app@"+digest("2"), "app@"+digest("3")
	c := newCluster("")
	c.identities.add([]archivedImage{{id: loaded.ID, refs: []string{loaded.Ref}, aliases: []string{pushed}}}, v1.Hash{})
	pinned := results.Container{Image: "app:1@" + digest("3"), ImageID: other}
	for name, test := range map[string]struct {
		containers []results.Container
		ok         bool
	}{
		"by its ID":               {[]results.Container{{Image: "app:1", ImageID: loaded.ID}}, true},
		"by its digest":           {[]results.Container{{Image: "app:1", ImageID: "docker.io/library/" + pushed}}, true},
		"it never started":        {[]results.Container{{Image: "app:1"}}, true},
		"another tag":             {[]results.Container{{Image: "app:2", ImageID: other}}, true},
		"the registry's":          {[]results.Container{{Image: "docker.io/library/app:1", ImageID: other}}, false},
		"only another digest":     {[]results.Container{pinned}, false},
		"another digest, then it": {[]results.Container{pinned, {Image: "app:1", ImageID: pushed}}, true},
	} {
		err := c.CheckImages([]results.Image{loaded}, []*results.Pod{{Containers: test.containers}})
		if (err == nil) != test.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
