// Package marker lets tests look for a planted secret, however it is encoded or compressed.
package marker

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// Word is in every planted secret.
const Word = "MARKER"

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{8,}`)

// Find returns the text around the word, or nothing. It looks inside base64 and gzip, to any depth.
func Find(content []byte) string {
	if at := bytes.Index(content, []byte(Word)); at >= 0 {
		return string(content[max(0, at-80):min(len(content), at+40)])
	}
	var inside [][]byte
	for _, run := range base64Run.FindAll(content, -1) {
		decoded, _ := base64.RawStdEncoding.DecodeString(string(run)) // It returns what came before an error.
		inside = append(inside, decoded)
	}
	if at := bytes.Index(content, []byte("\x1f\x8b\x08")); at >= 0 {
		if reader, err := gzip.NewReader(bytes.NewReader(content[at:])); err == nil {
			unzipped, _ := io.ReadAll(reader) // So does this.
			inside = append(inside, unzipped)
		}
	}
	for _, each := range inside {
		if found := Find(each); found != "" {
			return found
		}
	}
	return ""
}

// CheckFolder returns an error that names the first file which holds the word.
func CheckFolder(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if found := Find(content); found != "" {
			return fmt.Errorf("%s holds a secret: %q", path, found)
		}
		return err
	})
}
