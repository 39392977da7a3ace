package interrupt

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
)

// leftovers are what Exit must remove. Each is made under the lock, which Exit never gives back.
var leftovers = struct {
	sync.Mutex
	children map[*Child]bool
	paths    map[string]bool
}{children: map[*Child]bool{}, paths: map[string]bool{}}

// Exit ends the program without waiting for its work, once it has killed the children and removed the temporary files.
func Exit() {
	leftovers.Lock()
	for child := range leftovers.children {
		child.kill()
	}
	for path := range leftovers.paths {
		_ = os.RemoveAll(path) // There is nobody left to tell.
	}
	os.Exit(ExitCode)
}

// TempDir makes a temporary folder that Exit removes, unless Remove has.
func TempDir(pattern string) (string, error) {
	leftovers.Lock()
	defer leftovers.Unlock()
	// The path is absolute since a child may be given it, and may work in another folder.
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, pattern)
	if err == nil {
		leftovers.paths[dir] = true
	}
	return dir, err
}

// Remove removes a folder that TempDir made.
func Remove(dir string) error {
	err := os.RemoveAll(dir)
	forget(dir)
	return err
}

// WriteNew makes a file that must not exist, and fills it. If write fails or Exit comes first, no file is left.
func WriteNew(path string, write func(*os.File) error) error {
	leftovers.Lock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err == nil {
		leftovers.paths[path] = true
	}
	leftovers.Unlock()
	if err != nil {
		return err
	}
	defer forget(path)
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func forget(path string) {
	leftovers.Lock()
	defer leftovers.Unlock()
	delete(leftovers.paths, path)
}
