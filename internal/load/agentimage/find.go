package agentimage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/midflight-dev/midflight"
	"github.com/midflight-dev/midflight/internal/goimage"
	"github.com/midflight-dev/midflight/internal/interrupt"
)

const programFolder = "internal/load/agent/program"

var found = struct {
	sync.Mutex
	byArch map[string]v1.Image
}{byArch: map[string]v1.Image{}}

// find returns the image that a released program carries. Any other program builds it, once for each user.
func find(ctx context.Context, arch string) (image v1.Image, err error) {
	found.Lock()
	defer found.Unlock()
	if found.byArch[arch] != nil {
		return found.byArch[arch], nil
	}
	if archive := midflight.AgentImages[arch]; archive != nil {
		image, err = parse(archive)
	} else {
		image, err = cachedOr(arch, func() (v1.Image, error) { return build(ctx, arch) })
	}
	if err != nil {
		return nil, fmt.Errorf("building the agent's image: %w", err)
	}
	found.byArch[arch] = image
	return image, nil
}

func parse(archive []byte) (v1.Image, error) {
	return tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }, nil)
}

func build(ctx context.Context, arch string) (v1.Image, error) {
	source, err := interrupt.TempDir("midflight-agent-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = interrupt.Remove(source) }() // A folder that stays is no reason to fail the run.
	if err := os.CopyFS(source, midflight.AgentSource); err != nil {
		return nil, err
	}
	return goimage.Image(ctx, filepath.Join(source, programFolder), arch)
}

// cachedOr builds the image unless the user's cache has it. A cache that cannot be used costs only time.
func cachedOr(arch string, build func() (v1.Image, error)) (v1.Image, error) {
	path, err := cachePath(arch)
	if err != nil {
		return build()
	}
	if image, err := readCached(path); err == nil {
		return image, nil
	}
	image, err := build()
	if err == nil {
		_ = writeCached(path, image)
	}
	return image, err
}

// cachePath names a file for the source that this program carries.
func cachePath(arch string) (string, error) {
	folder, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	fmt.Fprintln(digest, runtime.Version(), arch)
	err = fs.WalkDir(midflight.AgentSource, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := midflight.AgentSource.ReadFile(path)
		fmt.Fprintf(digest, "%s %x\n", path, sha256.Sum256(content))
		return err
	})
	return filepath.Join(folder, "midflight", "agents", fmt.Sprintf("%.8x.tar", digest.Sum(nil))), err
}

func readCached(path string) (v1.Image, error) {
	archive, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(archive)
}

// writeCached renames a whole file into place, since another process may be reading it.
func writeCached(path string, image v1.Image) error {
	ref, err := goimage.ParseTag("midflight.local/agent:cached")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial := fmt.Sprintf("%s.%d", path, os.Getpid())
	err = interrupt.WriteNew(partial, func(file *os.File) error { return tarball.Write(ref, image, file) })
	if err != nil {
		return err
	}
	return os.Rename(partial, path)
}
