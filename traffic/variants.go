package traffic

import (
	"fmt"
	"net/http"
	"net/url"
)

// Variant is one of several requests that a stream sends in turn. Its headers win over the stream's.
type Variant struct {
	Method string
	// URI is a path with its query. The request goes to the stream's host.
	URI    string
	Header http.Header
	Body   []byte
}

// First returns the stream with only the request that it sends first, which is all that a probe needs.
func (s Stream) First() Stream {
	s.Variants = s.Variants[:min(len(s.Variants), 1)]
	return s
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
		one.Method, one.URL, one.Body = variant.Method, origin.String()+variant.URI, variant.Body
		one.Header = http.Header{}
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
