package clusters

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/midflight-dev/midflight/results"
)

// InspectImage names the images in a tar, or the one that the local engine holds under a tag. IDs are config digests.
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

// LoadImage puts the images of a tar, or one from the local engine, on every node, unless it has done so already.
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
	if !slices.ContainsFunc(source.images, func(image results.Image) bool { return c.loaded[fullName(image.Ref)] != image.ID }) {
		return nil
	}
	for _, image := range source.images {
		delete(c.loaded, fullName(image.Ref)) // a load that fails may still move the tag on some nodes
	}
	err = c.eachNode(func(node string) error {
		target := boundNode{c.nodes[slices.Index(c.nodeNames(), node)], ctx}
		return source.read(ctx, func(tar io.Reader) error { return withCommandOutput(nodeutils.LoadImageArchive(target, tar)) })
	})
	if err != nil {
		return fmt.Errorf("loading %s: %w", refOrTar, errors.Join(context.Cause(ctx), err))
	}
	for _, image := range source.images {
		c.loaded[fullName(image.Ref)] = image.ID
	}
	return nil
}

// boundNode gives a context to kind's helpers, which take none.
type boundNode struct {
	nodes.Node
	ctx context.Context
}

func (n boundNode) Command(command string, args ...string) kindexec.Cmd {
	return n.CommandContext(n.ctx, command, args...)
}

func fullName(ref string) string {
	if tag, err := name.NewTag(ref); err == nil {
		return tag.Name()
	}
	return ref
}

// imageSource is a tar's path or, with an engine, a tag.
type imageSource struct {
	location string
	engine   engine
	images   []results.Image // from an engine, with the engine's own ID
}

func findImage(ctx context.Context, refOrTar string) (source imageSource, err error) {
	source.location = refOrTar
	if namesFile(refOrTar) {
		source.images, err = source.inspect(ctx)
		return source, err
	}
	if strings.Contains(refOrTar, "@") {
		return source, fmt.Errorf("image %s: an engine does not export digests; load it by its tag", refOrTar)
	}
	tag, err := name.NewTag(refOrTar)
	if err != nil {
		return source, fmt.Errorf("%q is neither a file nor an image's name: %w", refOrTar, err)
	}
	if suffix := ":" + tag.TagStr(); !strings.HasSuffix(refOrTar, suffix) {
		source.location += suffix // with none, the engine would export every tag
	}
	if source.engine, err = detectEngine(ctx); err != nil {
		return source, fmt.Errorf("image %s: %w: %w", refOrTar, ErrNoEngine, err)
	}
	id, err := source.engine.imageID(ctx, source.location)
	if err != nil {
		if down := source.engine.ping(ctx); down != nil {
			return source, fmt.Errorf("image %s: %w: %w", refOrTar, ErrNoEngine, down)
		}
		return source, fmt.Errorf("the %s engine has no image %s; build or pull it first: %w", source.engine, source.location, err)
	}
	source.images = []results.Image{{Ref: source.location, ID: id}}
	return source, nil
}

// ErrNoEngine tells an image that cannot be looked for from one that is missing.
var ErrNoEngine = errors.New("it cannot be looked up")

func namesFile(text string) bool {
	if info, err := os.Stat(text); err == nil && !info.IsDir() {
		return true
	}
	return filepath.IsAbs(text) || strings.HasPrefix(text, ".") || slices.Contains([]string{".tar", ".tgz", ".gz"}, filepath.Ext(text))
}

func (s imageSource) inspect(ctx context.Context) (images []results.Image, err error) {
	err = s.read(ctx, func(tar io.Reader) (err error) {
		images, err = imagesInArchive(tar)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the images in %s: %w", s.location, err)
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
	tar, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	if err = use(tar); err == nil {
		_, err = io.Copy(io.Discard, tar)
	}
	if err != nil {
		cancel()
	}
	if saveErr := cmd.Wait(); saveErr != nil && (err == nil || stderr.Len() > 0 || ctx.Err() != nil) {
		return commandError(ctx, cmd, saveErr, stderr.String())
	}
	return err
}
