package results

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The index names the runs that one command wrote into a folder. It tells a command's legs and rounds, which the
// next command may replace, from separate runs that merely share a parent, which it may not.
const (
	indexFile   = ".midflight-runs"
	indexHeader = "# The runs that midflight wrote here. The next run into this folder replaces them.\n"
)

// FolderDepth is how far below a Folder its runs can be: a round is inside a leg.
const FolderDepth = 2

// Folder is where one command writes its runs. No other command can write there until Release.
type Folder struct {
	path string
	// key is the absolute path.
	key    string
	runs   []string
	inputs []string
	lock   *os.File
	// made holds the folders that Reserve made, deepest first.
	made []string
	// started is set once the earlier runs have been removed.
	started bool
}

// reserved lets Create find the Folder that a run belongs to.
var reserved = struct {
	sync.Mutex
	folders map[string]*Folder
}{folders: map[string]*Folder{}}

// Reserve locks a folder that is new, empty or an earlier run's, and refuses any other. Runs are the paths within it
// that Create will be given, with "." for the folder itself. Inputs are files that must not be replaced.
// What midflight wrote there before is removed by the first Create, and nothing else is ever removed.
func Reserve(path string, runs []string, inputs ...string) (*Folder, error) {
	key, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f := &Folder{path: filepath.Clean(path), key: key, runs: runs, inputs: inputs}
	reserved.Lock()
	defer reserved.Unlock()
	if err := f.open(); err != nil {
		return nil, err
	}
	if _, err := f.survey(); err != nil {
		f.close()
		return nil, err
	}
	reserved.folders[key] = f
	return f, nil
}

// Release unlocks the folder. One that Reserve made is removed if no run started. A nil Folder needs nothing.
func (f *Folder) Release() {
	if f == nil {
		return
	}
	reserved.Lock()
	defer reserved.Unlock()
	delete(reserved.folders, f.key)
	f.close()
}

func (f *Folder) open() (err error) {
	if err := checkParents(f.key); err != nil {
		return err
	}
	for dir := f.path; isAbsent(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		f.made = append(f.made, dir)
	}
	if err := os.MkdirAll(f.path, 0o755); err != nil {
		return fmt.Errorf("making the run directory: %w", err)
	}
	if err := unix.Access(f.path, unix.W_OK); err != nil {
		return fmt.Errorf("cannot write into %s: %w", f.path, err)
	}
	f.lock, err = lock(f.path, syscall.LOCK_EX)
	return err
}

func (f *Folder) close() {
	for _, dir := range f.made {
		_ = syscall.Rmdir(dir) // It stays if anything is in it.
	}
	unlock(f.lock)
}

// lock takes a lock that ends with the process, so that a killed run does not look like one that is still going.
func lock(dir string, kind int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), kind|syscall.LOCK_NB)
	if err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%s is in use by a run that is still going; choose another folder", dir)
	}
	return nil, fmt.Errorf("locking %s: %w", dir, err)
}

// unlock does more than close the file, since a child that is just starting has a copy of it.
func unlock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	file.Close()
}

func checkUnlocked(dir string) error {
	file, err := lock(dir, syscall.LOCK_SH)
	if err == nil {
		unlock(file)
	}
	return err
}

// checkParents refuses a folder among the legs or rounds of a command that is still going.
func checkParents(dir string) error {
	for range FolderDepth {
		dir = filepath.Dir(dir)
		if isAbsent(filepath.Join(dir, indexFile)) {
			continue
		}
		if err := checkUnlocked(dir); err != nil {
			return err
		}
	}
	return nil
}

// claim makes a folder ready for a new run. Outside a reserved Folder it must be new or empty.
func claim(dir string) error {
	key, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	reserved.Lock()
	defer reserved.Unlock()
	if folder, run := folderOf(key); folder != nil {
		err = folder.begin(run)
	} else {
		err = CheckFree(dir)
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, logsFolder), 0o755); err != nil {
		return fmt.Errorf("making the run directory: %w", err)
	}
	return nil
}

// folderOf returns the reserved Folder that holds a run, if any, and the run's path within it.
func folderOf(key string) (folder *Folder, run string) {
	run = "."
	for range FolderDepth + 1 {
		folder = reserved.folders[key]
		if folder != nil {
			return folder, run
		}
		key, run = filepath.Dir(key), filepath.Join(filepath.Base(key), run)
	}
	return nil, ""
}

// begin notes a run in the index, having removed the earlier runs if it is the first.
func (f *Folder) begin(run string) error {
	entry := run + "\n"
	if !f.started {
		if err := f.removeEarlier(); err != nil {
			return err
		}
		f.started, entry = true, indexHeader+entry
	} else if err := checkNamesFree(filepath.Join(f.path, run)); err != nil {
		return err
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NOFOLLOW
	index, err := os.OpenFile(filepath.Join(f.path, indexFile), flags, 0o644)
	if err != nil {
		return fmt.Errorf("making the run directory: %w", err)
	}
	_, err = index.WriteString(entry)
	return errors.Join(err, index.Close())
}

// removeEarlier looks again first, since building images may have taken minutes.
func (f *Folder) removeEarlier() error {
	found, err := f.survey()
	if err != nil {
		return err
	}
	for _, name := range found.files {
		if err := os.Remove(filepath.Join(f.path, name)); err != nil {
			return fmt.Errorf("removing the earlier run: %w", err)
		}
	}
	for _, name := range slices.Backward(found.folders) {
		_ = syscall.Rmdir(filepath.Join(f.path, name)) // It stays if the user keeps something in it.
	}
	return nil
}

// checkNamesFree refuses a folder in which a run would overwrite something.
func checkNamesFree(dir string) error {
	for _, name := range runFiles {
		if path := filepath.Join(dir, name); !isAbsent(path) {
			return inTheWay(path)
		}
	}
	return nil
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func taken(dir string) error {
	return fmt.Errorf("%s already holds a run; choose another folder, or remove this one", dir)
}

func notEmpty(path string) error {
	return fmt.Errorf("%s holds %s and is not an earlier run's folder; choose one that is new or empty",
		filepath.Dir(path), filepath.Base(path))
}

func inTheWay(path string) error {
	return fmt.Errorf("%s is not as midflight wrote it, and is in the way; move it, or choose another folder", path)
}

// HoldsRun reports whether a folder is a run directory.
func HoldsRun(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, runFile))
	return err == nil
}

// CheckFree returns the error that Create gives, outside a reserved Folder, for one that is neither new nor empty.
func CheckFree(dir string) error {
	entries, err := os.ReadDir(filepath.Clean(dir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("making the run directory: %w", err)
	case HoldsRun(dir):
		return taken(dir)
	case len(entries) > 0:
		return notEmpty(filepath.Join(dir, entries[0].Name()))
	}
	return nil
}

// readList returns the lines of one of midflight's own lists, and whether the file is one.
func readList(path, header string) (lines []string, found bool) {
	if !isRegular(path) {
		return nil, false
	}
	text, _ := os.ReadFile(path) // One that cannot be read counts as the user's.
	body, found := strings.CutPrefix(string(text), header)
	if !found {
		return nil, false
	}
	return strings.FieldsFunc(body, func(r rune) bool { return r == '\n' }), true
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}
