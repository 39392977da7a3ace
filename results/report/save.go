package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/midflight-dev/midflight/results/verdict"
)

const htmlFile = "report.html"

// JSON writes result.json.
func JSON(w io.Writer, j *verdict.Judgement) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(j.Result)
}

// Save writes result.json, and then the reports, into a folder. Each file is replaced whole or not at all,
// and one that cannot be written does not keep the others from being tried.
func Save(dir string, j *verdict.Judgement) error {
	return errors.Join(
		replace(dir, "result.json", func(w io.Writer) error { return JSON(w, j) }),
		replace(dir, "timeline.txt", func(w io.Writer) error { return Timeline(w, j) }),
	)
}

func replace(dir, name string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(dir, "."+name+"-*")
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	out := bufio.NewWriter(file)
	if err = errors.Join(write(out), out.Flush(), file.Chmod(0o644), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), filepath.Join(dir, name))
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, errors.Join(err, os.Remove(file.Name())))
	}
	return nil
}
