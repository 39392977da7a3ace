package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

// Checkout is a temporary copy of parts of a commit. It has an index of its own, so the user's is never written.
// Unlike git archive, it has the files that are marked export-ignore, and it runs filters such as LFS.
type Checkout struct {
	// Root stands for the repository's.
	Root string

	repository Repository
	folder     string
	added      []string
}

// CheckOut returns an empty copy of a commit, which the caller must Close.
func (r Repository) CheckOut(ctx context.Context, commit string) (*Checkout, error) {
	folder, err := interrupt.TempDir("midflight-git-")
	if err != nil {
		return nil, err
	}
	c := &Checkout{Root: filepath.Join(folder, "tree"), repository: r, folder: folder}
	if _, err := c.run(ctx, "", "read-tree", "--no-recurse-submodules", commit); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Checkout) run(ctx context.Context, input string, args ...string) (string, error) {
	// Each of these settings would have git write into the user's repository, or run a program on its behalf.
	settings := []string{
		"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false",
		"-c", "core.hooksPath=" + os.DevNull, "--literal-pathspecs",
	}
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(c.folder, "index")}
	return c.repository.run(ctx, call{args: append(settings, args...), env: env, input: input})
}

// Add writes a file or a folder below Root, and all that its links lead to. A path outside Root adds nothing.
func (c *Checkout) Add(ctx context.Context, location string) error {
	inside, err := filepath.Rel(c.Root, location)
	if err != nil || !filepath.IsLocal(inside) || slices.Contains(c.added, inside) {
		return err
	}
	c.added = append(c.added, inside)
	files, err := c.run(ctx, "", "ls-files", "-z", "--", filepath.ToSlash(inside))
	if err != nil || files == "" {
		return err
	}
	if _, err := c.run(ctx, files, "checkout-index", "--force", "-z", "--stdin", "--prefix="+c.Root+"/"); err != nil {
		return err
	}
	return filepath.WalkDir(location, func(link string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		target, err := os.Readlink(link)
		if err != nil || filepath.IsAbs(target) {
			return err
		}
		return c.Add(ctx, filepath.Join(filepath.Dir(link), target))
	})
}

// Close removes the copy.
func (c *Checkout) Close() error { return interrupt.Remove(c.folder) }
