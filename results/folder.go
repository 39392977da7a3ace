package results

import (
	"fmt"
	"os"
	"path/filepath"
)

// claim makes the folder ready for a new run.
func claim(dir string) error {
	if err := CheckFree(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, logsFolder), 0o755); err != nil {
		return fmt.Errorf("making the run directory: %w", err)
	}
	return nil
}

func taken(dir string) error {
	return fmt.Errorf("%s already holds a run; choose another folder, or remove this one", dir)
}

// HoldsRun reports whether a folder is a run directory.
func HoldsRun(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, runFile))
	return err == nil
}

// CheckFree returns the error that Create would give for a folder that already holds a run.
func CheckFree(dir string) error {
	if HoldsRun(dir) {
		return taken(dir)
	}
	return nil
}
