package apply

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/download"
)

const (
	maxManifests = 128 << 20 // This much is kept from one archive.
	maxUnpacked  = 2 << 30   // This much is scanned in one archive.
)

// archiveSource matches ARCHIVE[?QUERY][//FOLDER][?QUERY].
var archiveSource = regexp.MustCompile(`^([^?]*?\.(?:tar\.gz|tgz)(?:\?.*?)??)(?://([^?]*)(\?.*)?)?$`)

// ReadManifests reads the objects in a file, a folder, an http(s) URL, or ARCHIVE.tar.gz//FOLDER.
// Of a folder it takes the *.yaml, *.yml and *.json files in name order, but no kustomization
// and no subfolder. An archive's single top folder is ignored. Finding no object is an error.
func ReadManifests(ctx context.Context, source string) ([]*unstructured.Unstructured, error) {
	files, err := manifestFiles(ctx, source)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(files)) {
		found, err := ParseManifests(name, files[name])
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s holds no Kubernetes object", download.Redact(source))
	}
	return objects, nil
}

func manifestFiles(ctx context.Context, source string) (map[string][]byte, error) {
	info, err := os.Stat(source)
	if err == nil && info.IsDir() {
		return folderManifests(ctx, source)
	}
	parts := archiveSource.FindStringSubmatch(source)
	if parts == nil {
		text, err := readSource(ctx, source)
		return map[string][]byte{download.Redact(source): text}, err
	}
	archive, err := readSource(ctx, parts[1]+parts[3])
	if err != nil {
		return nil, err
	}
	found, err := archiveManifests(ctx, archive, path.Clean("/"+parts[2]))
	if err != nil {
		return nil, fmt.Errorf("read the archive %s: %w", download.Redact(parts[1]), err)
	}
	files := map[string][]byte{}
	for name, text := range found {
		files[download.Redact(parts[1])+"/"+name] = text
	}
	return files, nil
}

func readSource(ctx context.Context, source string) ([]byte, error) {
	if download.IsHTTP(source) {
		address, err := download.ParseURL(source)
		if err != nil {
			return nil, err
		}
		return download.Get(ctx, download.NewClient(nil), address)
	}
	if strings.Contains(source, "://") {
		return nil, fmt.Errorf("%s: a URL must start with https:// or http://", download.Redact(source))
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := download.ReadAtMost(file, download.Limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return text, ctx.Err()
}

func isManifestName(name string) bool {
	extension := path.Ext(name)
	return slices.Contains([]string{".yaml", ".yml", ".json"}, extension) &&
		!strings.HasPrefix(name, ".") && name != "kustomization"+extension
}

func folderManifests(ctx context.Context, dir string) (map[string][]byte, error) {
	children, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, child := range children {
		if child.IsDir() || !isManifestName(child.Name()) {
			continue
		}
		name := filepath.Join(dir, child.Name())
		files[name], err = readSource(ctx, name)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// archiveManifests returns the manifests at want, a file or folder written with a leading slash.
func archiveManifests(ctx context.Context, archive []byte, want string) (map[string][]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	bounded := &io.LimitedReader{R: unzipped, N: maxUnpacked}
	reader := tar.NewReader(bounded)
	wanted := func(name string) bool {
		return name == want || path.Dir(name) == want && isManifestName(path.Base(name))
	}
	// Whether there is a single top folder is known only at the end, so keep both readings.
	whole, belowTop := map[string][]byte{}, map[string][]byte{}
	tops := map[string]bool{}
	var kept int64
	for ctx.Err() == nil {
		header, err := reader.Next()
		switch {
		case bounded.N == 0:
			return nil, download.TooLarge(maxUnpacked)
		case errors.Is(err, io.EOF) && len(tops) == 1 && len(belowTop) > 0:
			return belowTop, nil
		case errors.Is(err, io.EOF):
			return whole, nil
		case err != nil:
			return nil, err
		case header.Typeflag != tar.TypeReg:
			continue
		}
		name := path.Clean("/" + header.Name)
		top, rest, _ := strings.Cut(name[1:], "/")
		tops[top] = true
		wantedBelowTop := rest != "" && wanted("/"+rest)
		if !wanted(name) && !wantedBelowTop {
			continue
		}
		kept += header.Size
		if kept > maxManifests || kept < 0 {
			return nil, download.TooLarge(maxManifests)
		}
		text, err := io.ReadAll(reader)
		if err != nil {
			return nil, err
		}
		if wanted(name) {
			whole[name] = text
		}
		if wantedBelowTop {
			belowTop["/"+rest] = text
		}
	}
	return nil, ctx.Err()
}
