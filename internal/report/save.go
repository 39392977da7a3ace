package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

const htmlFile = "report.html"

// JSON writes result.json.
func JSON(w io.Writer, j *judge.Judgement) error { return writeJSON(w, j.Result) }

func writeJSON[T any](w io.Writer, value T) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, inertJSON(encoded)+"\n")
	return err
}

// inertJSON escapes what a terminal or a CI runner would act on. The values that it decodes to stay the same.
func inertJSON(encoded []byte) string {
	var out strings.Builder
	var last rune
	for _, r := range string(encoded) {
		if (r == '#' && last == '#') || (r != '\n' && !unicode.IsGraphic(r)) {
			for _, unit := range utf16.Encode([]rune{r}) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		} else {
			out.WriteRune(r)
		}
		last = r
	}
	return out.String()
}

// Save writes result.json, and then the reports, into a folder. Each file is replaced whole or not at all,
// and one that cannot be written does not keep the others from being tried. A run directory also gets its checksums.
func Save(dir string, j *judge.Judgement) error {
	err := errors.Join(
		replace(dir, "result.json", func(w io.Writer) error { return JSON(w, j) }),
		replace(dir, htmlFile, func(w io.Writer) error { return HTML(w, j) }),
		replace(dir, "report.md", func(w io.Writer) error { return Markdown(w, j) }),
		replace(dir, "junit.xml", func(w io.Writer) error { return JUnit(w, j) }),
		replace(dir, "timeline.txt", func(w io.Writer) error { return Timeline(w, j) }),
	)
	if !results.HoldsRun(dir) {
		return err
	}
	checksums := func(w io.Writer) error { return results.WriteChecksums(w, dir) }
	return errors.Join(err, replace(dir, results.ChecksumFile, checksums))
}

func replace(dir, name string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(dir, "."+name+"-*")
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	out := bufio.NewWriter(file)
	err = errors.Join(write(out), out.Flush(), file.Chmod(0o644), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), filepath.Join(dir, name))
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, errors.Join(err, os.Remove(file.Name())))
	}
	return nil
}
