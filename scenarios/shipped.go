package scenarios

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/suggest"
)

//go:embed all:reference all:fission
var shipped embed.FS

// JSONSchema describes a scenario file to an editor. A test generates it from the types.
//
//go:embed scenario.schema.json
var JSONSchema string

const builtinPrefix = "builtin:"

var builtins = map[string]string{
	"reference": "reference/reference.yaml",
	"catalogue": "reference/catalogue.yaml",
	"pitfalls":  "reference/pitfalls.yaml",
	"chaos":     "reference/chaos.yaml",
	"soak":      "reference/soak.yaml",
	"state":     "reference/state.yaml",
	"agents":    "reference/agents.yaml",
	"fission":   "fission/fission.yaml",
}

// The reference chart has one source, which is published under each of these versions.
var referenceVersions = []string{"1.0.0", "1.1.0", "1.2.0"}

const referenceChart = "reference/chart/"

// locate returns the file that a scenario's path stands for, unpacking the shipped ones into the user's cache.
func locate(path string) (string, error) {
	name, isBuiltin := strings.CutPrefix(path, builtinPrefix)
	if !isBuiltin {
		return path, nil
	}
	file, known := builtins[name]
	if !known {
		names := slices.Collect(maps.Keys(builtins))
		return "", fmt.Errorf("there is no built-in scenario %q; %s", name, suggest.Instead(name, names))
	}
	dir, err := unpackShipped()
	if err != nil {
		return "", fmt.Errorf("unpacking the built-in scenarios: %w", err)
	}
	return filepath.Join(dir, file), nil
}

func shippedFiles() (map[string][]byte, error) {
	// A bare go.mod lets the programs that use only the standard library build anywhere. The operator needs a checkout.
	files := map[string][]byte{"go.mod": []byte("module midflight.local/shipped\n\ngo 1.24\n")}
	err := fs.WalkDir(shipped, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := shipped.ReadFile(path)
		inChart, isChart := strings.CutPrefix(path, referenceChart)
		if !isChart {
			files[path] = content
			return err
		}
		publish(files, inChart, content)
		return err
	})
	return files, err
}

// publish adds a file of the reference chart to each of its versions. Only the latest has a schema.
func publish(files map[string][]byte, name string, content []byte) {
	latest := referenceVersions[len(referenceVersions)-1]
	for _, version := range referenceVersions {
		path := "reference/charts/shop-" + version + "/" + name
		switch {
		case name == "Chart.yaml":
			files[path] = bytes.ReplaceAll(content, []byte(latest), []byte(version))
		case name != "values.schema.json" || version == latest:
			files[path] = content
		}
	}
}

func unpackShipped() (string, error) {
	files, err := shippedFiles()
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(digest, "%s %d %s", path, len(files[path]), files[path])
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "midflight", "builtin", fmt.Sprintf("%.6x", digest.Sum(nil)))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	// Unpacked aside and then renamed, so that another process never sees half of it.
	aside, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(aside)
	for path, content := range files {
		path = filepath.Join(aside, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return "", err
		}
	}
	if err := os.Rename(aside, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return dir, nil
}
