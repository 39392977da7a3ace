package clusters

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/midflight-dev/midflight/results"
)

// ErrNoEngine tells an image that cannot be looked for from one that is missing.
var ErrNoEngine = errors.New("it cannot be looked up")

// InspectImage names the images in a tar, or the one that the local engine holds under a name. IDs are config digests.
func InspectImage(ctx context.Context, refOrTar string) ([]results.Image, error) {
	source, err := findImage(ctx, refOrTar)
	if err != nil {
		return nil, err
	}
	if source.engine == "" {
		return source.images, nil
	}
	return source.inspect(ctx)
}

// imageSource is a tar's path or, with an engine, an image's name.
type imageSource struct {
	location string
	engine   engine
	// images have the engine's own ID if they come from one.
	images []results.Image
	// repoDigests are the names under which the engine pulled or pushed the image.
	repoDigests []string
}

func findImage(ctx context.Context, refOrTar string) (source imageSource, err error) {
	source.location = refOrTar
	if namesFile(refOrTar) {
		source.images, err = source.inspect(ctx)
		return source, err
	}
	name, err := reference.ParseNormalizedNamed(refOrTar)
	if err != nil {
		return source, fmt.Errorf("%q is neither a file nor an image's name: %w", refOrTar, err)
	}
	if reference.IsNameOnly(name) {
		source.location += ":latest" // With no tag, the engine would export them all.
	}
	source.engine, err = detectEngine(ctx)
	if err != nil {
		return source, fmt.Errorf("image %s: %w: %w", refOrTar, ErrNoEngine, err)
	}
	id, repoDigests, err := source.engine.inspectImage(ctx, source.location)
	if err != nil {
		if down := source.engine.ping(ctx); down != nil {
			return source, fmt.Errorf("image %s: %w: %w", refOrTar, ErrNoEngine, down)
		}
		return source, fmt.Errorf("the %s engine has no image %s; build or pull it first: %w",
			source.engine, source.location, err)
	}
	source.images, source.repoDigests = []results.Image{{Ref: source.location, ID: id}}, repoDigests
	return source, nil
}

func namesFile(text string) bool {
	if info, err := os.Stat(text); err == nil && !info.IsDir() {
		return true
	}
	isArchive := slices.Contains([]string{".tar", ".tgz", ".gz"}, filepath.Ext(text))
	return isArchive || filepath.IsAbs(text) || strings.HasPrefix(text, ".")
}

func (s imageSource) inspect(ctx context.Context) (found []results.Image, _ error) {
	images, err := s.copyTo(ctx, tar.NewWriter(io.Discard))
	if err != nil {
		return nil, fmt.Errorf("reading the images in %s: %w", s.location, err)
	}
	for _, image := range images {
		for _, ref := range image.refs {
			found = append(found, results.Image{Ref: ref, ID: image.id})
		}
	}
	return found, nil
}

// copyTo writes the source's blobs to out, and returns its images.
func (s imageSource) copyTo(ctx context.Context, out *tar.Writer) ([]archivedImage, error) {
	var files archive
	err := s.read(ctx, func(in io.Reader) (err error) {
		files, err = readArchive(in, out)
		if err != nil {
			return fmt.Errorf("it is not a whole tar: %w", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	images, err := files.images()
	if err != nil {
		return nil, err
	}
	if s.engine != "" {
		// An engine may save an image under another name than it was asked for, or under none.
		image := images[0]
		image.refs, image.aliases = []string{s.location}, slices.Concat(image.refs, s.repoDigests)
		return []archivedImage{image}, nil
	}
	if slices.ContainsFunc(images, func(image archivedImage) bool { return len(image.refs) == 0 }) {
		return nil, errors.New("an image in it has no tag, so no pod could name it")
	}
	return images, nil
}

// read hands use the source as an uncompressed tar. It makes no file, so none can be left behind.
func (s imageSource) read(ctx context.Context, use func(tar io.Reader) error) error {
	if s.engine == "" {
		return readArchiveFile(s.location, use)
	}
	saving, cancel := context.WithCancel(ctx)
	defer cancel()
	var stderr bytes.Buffer
	cmd := s.engine.command(saving, "save", "--", s.location)
	cmd.Stderr = &stderr
	saved, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	err = use(saved)
	if err == nil {
		_, err = io.Copy(io.Discard, saved)
	}
	if err != nil {
		cancel()
	}
	saveErr := cmd.Wait()
	if saveErr != nil && (err == nil || stderr.Len() > 0 || ctx.Err() != nil) {
		return commandError(ctx, cmd, saveErr, stderr.String())
	}
	return err
}
