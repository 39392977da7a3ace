// Package git reads a repository's history through the user's own git, and changes nothing in it.
package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

// ErrNoRepository means that no folder above a path has a .git.
var ErrNoRepository = errors.New("it is not in a git repository")

// Repository is a work tree. Paths in it start at Root, and have forward slashes.
type Repository struct{ Root string }

// Find returns the repository that holds a folder, and the folder's path in it.
func Find(dir string) (Repository, string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Repository{}, "", err
	}
	for root := dir; ; root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			inside, err := filepath.Rel(root, dir)
			return Repository{root}, filepath.ToSlash(inside), err
		}
		if root == filepath.Dir(root) {
			return Repository{}, "", ErrNoRepository
		}
	}
}

// call is one command, with what it reads and what it adds to the environment.
type call struct {
	args, env []string
	input     string
}

// ofAHook are set while git runs a hook, and would point these commands at the wrong files.
var ofAHook = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}

func (r Repository) run(ctx context.Context, c call) (string, error) {
	var stdout, stderr bytes.Buffer
	command := exec.Command("git", c.args...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = r.Root, strings.NewReader(c.input), &stdout, &stderr
	command.Env = append(slices.DeleteFunc(command.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(ofAHook, name)
	}), c.env...)
	child, err := interrupt.Start(command)
	if err != nil {
		return "", fmt.Errorf("reading the history of %s: %w", r.Root, err)
	}
	defer child.Detach()
	if err := child.Wait(ctx); err != nil {
		return "", fmt.Errorf("git in %s: %w: %s", r.Root, err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}

// words returns nothing if the command exits with 1, by which git says that what was asked for does not exist.
func (r Repository) words(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.run(ctx, call{args: args})
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == 1 {
		return nil, nil
	}
	return strings.Fields(out), err
}

func (r Repository) word(ctx context.Context, args ...string) (string, error) {
	words, err := r.words(ctx, args...)
	return cmp.Or(words...), err
}

// Commit returns the ID of a revision's commit, or nothing if there is none.
func (r Repository) Commit(ctx context.Context, revision string) (string, error) {
	return r.word(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
}

// MergeBase returns the last commit that HEAD shares with another, or nothing if there is none.
func (r Repository) MergeBase(ctx context.Context, commit string) (string, error) {
	return r.word(ctx, "merge-base", "HEAD", commit)
}

// IsShallow reports whether the clone lacks some of its history.
func (r Repository) IsShallow(ctx context.Context) (bool, error) {
	answer, err := r.word(ctx, "rev-parse", "--is-shallow-repository")
	return answer == "true", err
}

// HasRemote reports whether the repository has another to fetch from.
func (r Repository) HasRemote(ctx context.Context) (bool, error) {
	name, err := r.word(ctx, "remote")
	return name != "", err
}

// Tags lists the tags' names, the newest first.
func (r Repository) Tags(ctx context.Context) ([]string, error) {
	return r.words(ctx, "for-each-ref", "--sort=-version:refname", "--sort=-creatordate", "--format=%(refname:strip=2)",
		"refs/tags")
}

// DefaultBranch returns the branch that a remote calls its HEAD, or else one of a usual name, or else nothing.
func (r Repository) DefaultBranch(ctx context.Context) (string, error) {
	for _, pattern := range []string{
		"remotes/origin/HEAD", "remotes/*/HEAD", "remotes/origin/main", "remotes/origin/master", "heads/main",
		"heads/master", "heads/trunk",
	} {
		// A symbolic ref gives two words, and the first is the branch that it points to.
		name, err := r.word(ctx, "for-each-ref", "--format=%(symref:short) %(refname:short)", "refs/"+pattern)
		if name != "" || err != nil {
			return name, err
		}
	}
	return "", nil
}

// Changes lists the commits that changed any of the files on the way to a commit, the newest first.
func (r Repository) Changes(ctx context.Context, commit string, files []string) ([]string, error) {
	return r.words(ctx, append([]string{"--literal-pathspecs", "rev-list", "--first-parent", commit, "--"}, files...)...)
}

// Read returns the content of each object, such as REVISION:PATH. That of one that does not exist is empty.
func (r Repository) Read(ctx context.Context, objects []string) ([][]byte, error) {
	out, err := r.run(ctx, call{args: []string{"cat-file", "--batch=%(objectsize)"}, input: strings.Join(objects, "\n")})
	if err != nil {
		return nil, err
	}
	contents, reader := make([][]byte, len(objects)), bufio.NewReader(strings.NewReader(out))
	for i := range contents {
		header, err := reader.ReadString('\n')
		if size, notThere := strconv.Atoi(strings.TrimSpace(header)); notThere == nil {
			withLineBreak := make([]byte, size+1)
			_, err = io.ReadFull(reader, withLineBreak)
			contents[i] = withLineBreak[:size]
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s from git: %w", objects[i], err)
		}
	}
	return contents, nil
}

// File is a path, and the ID of what it held.
type File struct{ Path, Object string }

// EverNamed lists the files of a name that HEAD has, and those that were deleted on the way to it.
func (r Repository) EverNamed(ctx context.Context, name string) (files []File, _ error) {
	present, err := r.run(ctx, call{args: []string{"ls-tree", "-r", "-z", "HEAD"}})
	if err != nil {
		return nil, err
	}
	deleted, err := r.run(ctx, call{args: []string{
		"log", "--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-follow", "--no-show-signature",
		"--diff-filter=D", "HEAD", "--", ":(glob)**/" + name,
	}})
	// In both listings, the third word of an entry is the object.
	for entry := range strings.SplitSeq(present+strings.ReplaceAll(deleted, " D\x00", "\t"), "\x00") {
		about, file, _ := strings.Cut(entry, "\t")
		if words := strings.Fields(about); len(words) > 2 && path.Base(file) == name {
			files = append(files, File{file, words[2]})
		}
	}
	return files, err
}
