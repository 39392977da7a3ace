package traffic

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"

	vegeta "github.com/tsenart/vegeta/v12/lib"
)

// Variant is one of several requests that a stream sends in turn. Its headers win over the stream's.
type Variant struct {
	Method string
	// URI is a path with its query. The request goes to the stream's host.
	URI    string
	Header http.Header
	Body   []byte
}

const largestTargets = 16 << 20

var bodyFileLine = regexp.MustCompile(`(?m)^[ \t]*@(.*?)\r?$`)

// ReadTargets reads a file in either of vegeta's formats. The path of a body starts at the file's folder.
func ReadTargets(path string) ([]Variant, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > largestTargets {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, largestTargets>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// vegeta takes a last line of JSON only if it is ended.
	text = append(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf"))), '\n')
	targeter := vegeta.NewJSONTargeter(bytes.NewReader(text), nil, nil)
	if text[0] != '{' {
		targeter = vegeta.NewHTTPTargeter(bytes.NewReader(bodyFileLine.ReplaceAllFunc(text, func(line []byte) []byte {
			if body := string(bodyFileLine.FindSubmatch(line)[1]); !filepath.IsAbs(body) {
				return []byte("@" + filepath.Join(filepath.Dir(path), body))
			}
			return line
		})), nil, nil)
	}
	targets, err := vegeta.ReadAllTargets(targeter)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	variants := make([]Variant, len(targets))
	for i, target := range targets {
		address, err := url.Parse(target.URL)
		if err != nil {
			return nil, fmt.Errorf("%s: target %d has a bad URL", path, i+1)
		}
		variants[i] = Variant{Method: target.Method, URI: address.RequestURI(), Header: target.Header, Body: target.Body}
	}
	return variants, nil
}

// requests renders each request that the stream sends.
func (s Stream) requests() ([]*request, error) {
	base, err := newRequest(s)
	if err != nil || len(s.Variants) == 0 {
		return []*request{base}, err
	}
	origin := url.URL{Scheme: base.template.URL.Scheme, User: base.template.URL.User, Host: base.template.URL.Host}
	var all []*request
	for i, variant := range s.Variants {
		one := s
		one.Method, one.URL, one.Body, one.Header = variant.Method, origin.String()+variant.URI, variant.Body, http.Header{}
		for _, header := range []http.Header{s.Header, variant.Header} {
			for name, values := range header {
				one.Header[http.CanonicalHeaderKey(name)] = values
			}
		}
		r, err := newRequest(one)
		if err != nil {
			return nil, fmt.Errorf("target %d: %w", i+1, err)
		}
		all = append(all, r)
	}
	return all, nil
}
