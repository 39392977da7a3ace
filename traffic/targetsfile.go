package traffic

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	vegeta "github.com/tsenart/vegeta/v12/lib"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	largestTargets  = 16 << 20
	largestBodyFile = 4 << 20
)

// ReadTargets reads a file in either of vegeta's formats. The path of a body starts at the file's folder.
// Comments and blank lines may stand anywhere. An error gives its line and does not quote it, as it may hold a token.
func ReadTargets(path string) ([]Variant, error) {
	saved, err := readAtMost(path, largestTargets)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	reader := targetsReader{dir: filepath.Dir(path), bodies: map[string][]byte{}}
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		if err := reader.readLine(strings.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if len(reader.variants) == 0 {
		return nil, fmt.Errorf("%s holds no target", path)
	}
	return reader.variants, nil
}

// targetsReader takes a targets file line by line. vegeta's own reader will not do: it reads bodies without a bound,
// takes a target after a comment for a header, and drops all that follows a line of 64 KiB.
type targetsReader struct {
	dir       string
	bodies    map[string][]byte // by path
	variants  []Variant
	footprint Footprint
}

func (r *targetsReader) readLine(line string) error {
	target, isRequest := parseRequestLine(line)
	switch {
	case line == "" || line[0] == '#':
		return nil
	case line[0] == '{':
		return r.readJSON(line)
	case isRequest:
		return r.add(target)
	case len(r.variants) == 0:
		return errors.New("a target begins with a method in capitals and a URL, such as GET http://shop/")
	case line[0] == '@':
		return r.readBody(line[1:])
	}
	return r.readHeader(line)
}

// parseRequestLine reads a method in capitals, a space and a URL. A header's name is followed by a colon instead.
func parseRequestLine(line string) (target vegeta.Target, ok bool) {
	rest := strings.TrimLeftFunc(line, func(r rune) bool { return 'A' <= r && r <= 'Z' })
	target = vegeta.Target{Method: line[:len(line)-len(rest)], URL: strings.TrimLeft(rest, " \t")}
	return target, target.Method != "" && target.URL != rest && !strings.HasPrefix(target.URL, ":")
}

func (r *targetsReader) readJSON(line string) error {
	var target vegeta.Target
	if err := json.Unmarshal([]byte(line), &target); err != nil {
		return err
	}
	if target.Method == "" || target.URL == "" {
		return errors.New("a target needs a method and a url")
	}
	return r.add(target)
}

func (r *targetsReader) add(target vegeta.Target) error {
	address, err := url.Parse(target.URL)
	if err != nil || !strings.HasPrefix(address.RequestURI(), "/") {
		return errors.New("the URL must be like http://shop/path")
	}
	variant := Variant{Method: target.Method, URI: address.RequestURI(), Header: target.Header, Body: target.Body}
	r.variants = append(r.variants, variant)
	return r.footprint.addTarget(len(variant.URI) + headerSize(variant.Header) + len(variant.Body))
}

func (r *targetsReader) latest() *Variant { return &r.variants[len(r.variants)-1] }

func (r *targetsReader) readHeader(line string) error {
	name, value, found := strings.Cut(line, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if !found || !httpguts.ValidHeaderFieldName(name) {
		return errors.New("the line is not METHOD URL, NAME: VALUE, @FILE or a # comment")
	}
	variant := r.latest()
	if variant.Header == nil {
		variant.Header = http.Header{}
	}
	variant.Header.Add(name, value)
	return r.footprint.addBytes(fieldSize(name, value))
}

func (r *targetsReader) readBody(path string) error {
	variant := r.latest()
	if variant.Body != nil {
		return errors.New("the target already has a body")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.dir, path)
	}
	if r.bodies[path] == nil {
		body, err := readAtMost(path, largestBodyFile)
		if err != nil {
			return err
		}
		r.bodies[path] = body
	}
	variant.Body = r.bodies[path]
	return r.footprint.addBytes(len(variant.Body))
}

// readAtMost does not trust a file's size, which a pipe or a device does not have.
func readAtMost(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err == nil && len(content) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	return content, err
}
