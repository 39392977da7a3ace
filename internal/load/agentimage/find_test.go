package agentimage

import (
	"bytes"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/midflight-dev/midflight"
	"github.com/midflight-dev/midflight/internal/goimage"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnImageIsBuiltOnceAndAgainIfItsFileIsDamaged(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	builds := 0
	idOf := func(arch string) v1.Hash {
		return must(must(cachedOr(arch, func() (v1.Image, error) {
			builds++
			return random.Image(64, 1)
		})).ConfigName())
	}
	first := idOf("amd64")
	if idOf("amd64") != first || idOf("arm64") == first || builds != 2 {
		t.Errorf("want one build for each architecture, got %d", builds)
	}
	if err := os.Truncate(must(cachePath("amd64")), 700); err != nil {
		t.Fatal(err)
	}
	if idOf("amd64") == first || builds != 3 {
		t.Errorf("a damaged file was used; there were %d builds", builds)
	}
}

func TestAReleasedProgramNeedsNoGo(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	carried := must(random.Image(64, 1))
	var archive bytes.Buffer
	if err := tarball.Write(must(goimage.ParseTag("a:1")), carried, &archive); err != nil {
		t.Fatal(err)
	}
	midflight.AgentImages["s390x"] = archive.Bytes()
	path := filepath.Join(t.TempDir(), "agent.tar")
	if err := Write(t.Context(), "b:2", "s390x", path); err != nil {
		t.Fatal(err)
	}
	if got := must(must(readCached(path)).ConfigName()); got != must(carried.ConfigName()) {
		t.Errorf("it wrote another image, %s", got)
	}
}

// A package that is missing from source.go compiles here, and fails only when a run builds the image.
func TestTheCarriedSourceHasEveryPackageThatItImports(t *testing.T) {
	for folders, seen := []string{programFolder}, map[string]bool{}; len(folders) > 0; folders = folders[1:] {
		files := must(fs.Glob(midflight.AgentSource, folders[0]+"/*.go"))
		if len(files) == 0 {
			t.Errorf("add %s to AgentSource", folders[0])
		}
		for _, imported := range ownImports(files) {
			if !seen[imported] {
				seen[imported], folders = true, append(folders, imported)
			}
		}
	}
}

func ownImports(files []string) (folders []string) {
	for _, path := range files {
		source := must(midflight.AgentSource.ReadFile(path))
		file := must(parser.ParseFile(token.NewFileSet(), path, source, parser.ImportsOnly))
		for _, spec := range file.Imports {
			folder, isOwn := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/midflight-dev/midflight/")
			if isOwn && !strings.HasSuffix(path, "_test.go") {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}
