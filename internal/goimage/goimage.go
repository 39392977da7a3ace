// Package goimage builds a Go main package into an image archive, with no registry and no base image.
package goimage

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

// Build compiles the package in dir and writes an image of it to archive. The same source gives the same image ID.
func Build(ctx context.Context, dir, tag string, env map[string]string, archive string) error {
	ref, err := ParseTag(tag)
	if err != nil {
		return err
	}
	layer, err := sharedLayerOf(ctx, dir)
	if err != nil {
		return fmt.Errorf("building %s: %w", tag, err)
	}
	image, err := imageOf(layer, runtime.GOARCH, env)
	if err != nil {
		return fmt.Errorf("packing %s: %w", tag, err)
	}
	return tarball.WriteToFile(archive, ref, image)
}

// ParseTag reads an image's name.
func ParseTag(tag string) (name.Tag, error) {
	ref, err := name.NewTag(tag)
	if err != nil {
		return ref, fmt.Errorf("%q is not an image name: %w", tag, err)
	}
	return ref, nil
}

// Image compiles the package in dir for any architecture.
func Image(ctx context.Context, dir, arch string) (v1.Image, error) {
	layer, err := layerOf(ctx, dir, arch)
	if err != nil {
		return nil, err
	}
	return imageOf(layer, arch, nil)
}

// built holds a layer for each folder, since every release of every leg may ask for the same program.
var built = struct {
	sync.Mutex
	layers map[string]v1.Layer
}{layers: map[string]v1.Layer{}}

func sharedLayerOf(ctx context.Context, dir string) (_ v1.Layer, err error) {
	built.Lock()
	defer built.Unlock()
	if built.layers[dir] == nil {
		built.layers[dir], err = layerOf(ctx, dir, runtime.GOARCH)
	}
	return built.layers[dir], err
}

func layerOf(ctx context.Context, dir, arch string) (v1.Layer, error) {
	program, err := compile(ctx, dir, arch)
	if err != nil {
		return nil, err
	}
	return pack(program)
}

func compile(ctx context.Context, dir, arch string) ([]byte, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	scratch, err := interrupt.TempDir("midflight-build-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = interrupt.Remove(scratch) }()
	output := filepath.Join(scratch, "app")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", output, ".")
	build.Dir = dir
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOWORK=off", "GOFLAGS=")
	// A go that is interrupted leaves its work folder behind.
	build.Env = append(build.Env, "GOTMPDIR="+scratch)
	if err := runGo(ctx, build); err != nil {
		return nil, err
	}
	return os.ReadFile(output)
}

func runGo(ctx context.Context, build *exec.Cmd) error {
	var said bytes.Buffer
	build.Stdout, build.Stderr = &said, &said
	// Ctrl-C must reach it through ctx alone, or the source would seem to be at fault.
	build.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child, err := interrupt.Start(build)
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("it is made from Go source, and there is no go on PATH")
	} else if err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	defer child.Detach()
	if err := child.Wait(ctx); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, bytes.TrimSpace(said.Bytes()))
	}
	return nil
}

func pack(program []byte) (v1.Layer, error) {
	var files bytes.Buffer
	out := tar.NewWriter(&files)
	if err := out.WriteHeader(&tar.Header{Name: "app", Mode: 0o755, Size: int64(len(program))}); err != nil {
		return nil, err
	}
	if _, err := out.Write(program); err != nil {
		return nil, err
	}
	if err := out.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files.Bytes())), nil
	}, tarball.WithCompressedCaching)
}

func imageOf(layer v1.Layer, arch string, env map[string]string) (v1.Image, error) {
	config := v1.Config{Entrypoint: []string{"/app"}}
	for _, key := range slices.Sorted(maps.Keys(env)) {
		config.Env = append(config.Env, key+"="+env[key])
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
