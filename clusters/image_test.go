package clusters

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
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
	must(t, tarball.Write(name.MustParseReference("app@sha256:0000000000000000000000000000000000000000000000000000000000000000"), image, &untagged))
	zip := gzip.NewWriter(&zipped)
	_, err = zip.Write(docker.Bytes())
	must(t, err)
	must(t, zip.Close())
	oci, err := layout.Write(t.TempDir(), empty.Index)
	must(t, err)
	must(t, oci.AppendImage(image, layout.WithAnnotations(map[string]string{"io.containerd.image.name": "app:latest"})))

	dir := fakeDocker(t, `image) [ "$6" = app:latest ] && echo sha256:not-the-config-digest ;;`+"\nsave) cat docker.tar ;;")
	write := func(file string, content []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, file), content, 0o644))
		return filepath.Join(dir, file)
	}
	for _, source := range []string{write("docker.tar", docker.Bytes()), write("z.tgz", zipped.Bytes()), write("oci.tar", tarOf(t, string(oci))), "app:latest", "app"} {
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
