package results

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// earlier is what an earlier command wrote into a Folder. Every path is relative to the Folder.
type earlier struct {
	// files are in the order in which to remove them.
	files []string
	// folders are sorted, so each comes before those inside it.
	folders []string
	// runs holds the folders in which a run is still whole enough to have its plan.
	runs pathSet
}

type pathSet map[string]bool

// withParents returns the relative paths and every folder above them, up to ".".
func withParents(paths []string) pathSet {
	set := pathSet{}
	for _, path := range paths {
		for ; !set[path]; path = filepath.Dir(path) {
			set[path] = true
		}
	}
	return set
}

func setOf(paths []string) pathSet {
	set := pathSet{}
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// withLogs returns the folders of runs and of their logs.
func withLogs(runs []string) (folders []string) {
	for _, run := range runs {
		folders = append(folders, run, filepath.Join(run, logsFolder))
	}
	return folders
}

// survey finds what a new run would replace. It gives an error if anything else would be lost or be counted as a run.
func (f *Folder) survey() (earlier, error) {
	found, err := f.findEarlier()
	if err != nil {
		return found, err
	}
	if err := f.checkOthers(found); err != nil {
		return found, err
	}
	return found, f.checkInputs(found)
}

func (f *Folder) findEarlier() (earlier, error) {
	runs, indexed := readList(filepath.Join(f.path, indexFile), indexHeader)
	if !indexed {
		if err := f.checkEnded(); err != nil {
			return earlier{}, err
		}
		runs = []string{"."}
	}
	runs = slices.DeleteFunc(runs, func(run string) bool { return !f.contains(run) })
	found := earlier{runs: pathSet{}}
	var written []string
	for _, run := range slices.Sorted(maps.Keys(setOf(runs))) {
		files, err := f.filesOf(run)
		if err != nil {
			return found, err
		}
		found.files = append(found.files, files...)
		if slices.Contains(files, filepath.Join(run, runFile)) {
			found.runs[run] = true
		}
		if indexed || len(files) > 0 {
			written = append(written, run)
		}
	}
	if indexed {
		found.files = append(found.files, indexFile)
	}
	folders := withParents(withLogs(written))
	delete(folders, ".")
	found.folders = slices.Sorted(maps.Keys(folders))
	return found, nil
}

// filesOf returns the files of one earlier run. A leg or a round may since have been some other command's Folder.
func (f *Folder) filesOf(run string) (files []string, err error) {
	dir := filepath.Join(f.path, run)
	names := writtenFiles(dir)
	if run != "." {
		if err := checkUnlocked(dir); err != nil {
			return nil, err
		}
		if _, indexed := readList(filepath.Join(dir, indexFile), indexHeader); indexed {
			names = append(names, indexFile)
		}
	}
	for _, name := range names {
		files = append(files, filepath.Join(run, name))
	}
	return files, nil
}

// checkEnded is for a run that was written with no Folder, and so with no lock to show that it is alive.
func (f *Folder) checkEnded() error {
	if _, found := readRun(f.path); !found {
		return nil
	}
	dir, err := Open(f.path)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(dir.Events, func(event Event) bool { return event.End != nil }) {
		return fmt.Errorf("%s holds a run that has not ended; choose another folder, or remove this one", f.path)
	}
	return nil
}

// contains reports whether a path of the index is a folder within this one, reached through no symbolic link.
func (f *Folder) contains(run string) bool {
	if !filepath.IsLocal(run) || run != filepath.Clean(run) {
		return false
	}
	for ; run != "."; run = filepath.Dir(run) {
		if !isFolder(filepath.Join(f.path, run)) {
			return false
		}
	}
	return true
}

// checkOthers looks at everything that midflight did not write, as deep as a run's logs go.
func (f *Folder) checkOthers(found earlier) error {
	oldFiles, oldFolders := setOf(found.files), setOf(found.folders)
	aboveOldRuns := withParents(withLogs(slices.Collect(maps.Keys(found.runs))))
	newRuns, newFolders := setOf(f.runs), withParents(withLogs(f.runs))
	return fs.WalkDir(os.DirFS(f.path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("looking into %s: %w", f.path, err)
		}
		if name == "." || oldFiles[name] || (oldFolders[name] && entry.IsDir()) {
			return nil
		}
		path, parent := filepath.Join(f.path, name), filepath.Dir(name)
		run, isRunFile := runOwning(name)
		switch {
		case newFolders[parent] && !aboveOldRuns[parent] && len(found.files) == 0:
			return notEmpty(path)
		case isRunFile && (newRuns[run] || aboveOldRuns[run]), name == indexFile, newFolders[name] && !entry.IsDir():
			return inTheWay(path)
		case newFolders[parent] && !aboveOldRuns[parent]:
			return notEmpty(path)
		case entry.Name() == runFile && !newRuns["."] && depthOf(name) <= FolderDepth:
			return fmt.Errorf("%s would be judged with the new runs; move it, or choose another folder", path)
		case entry.IsDir() && depthOf(name) >= FolderDepth && !newFolders[name]:
			return fs.SkipDir
		}
		return nil
	})
}

func (f *Folder) checkInputs(found earlier) error {
	for _, input := range f.inputs {
		read, err := os.Stat(input)
		if err != nil {
			continue // A built-in scenario is no file.
		}
		for _, name := range found.files {
			written, err := os.Stat(filepath.Join(f.path, name))
			if err == nil && os.SameFile(read, written) {
				return fmt.Errorf("the run reads %s, and would replace it; choose another folder than %s", input, f.path)
			}
		}
	}
	return nil
}
