package traffic

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	vegeta "github.com/tsenart/vegeta/v12/lib"
	"golang.org/x/net/http/httpguts"
)

// bodyHeaders follow from the body, so they are written for each request.
var bodyHeaders = []string{"Content-Length", "Transfer-Encoding", "Trailer"}

// Variant is one of several requests that a stream sends in turn. Its headers win over the stream's.
type Variant struct {
	Method string
	// URI is a path with its query. The request goes to the stream's host.
	URI    string
	Header http.Header
	Body   []byte
}

// Requests lists the variants, or the steps of the journey as they are written.
func (s Stream) Requests() []Variant {
	requests := slices.Clip(s.Variants)
	for _, step := range s.Journey {
		requests = append(requests, step.Variant)
	}
	return requests
}

// First returns the stream with only the request that it sends first, which is all that Probe needs.
func (s Stream) First() Stream {
	s.Variants = s.Variants[:min(len(s.Variants), 1)]
	return s
}

// targets returns the requests that the stream sends in turn. base is its URL.
func (s Stream) targets(base *url.URL) ([]vegeta.Target, error) {
	if len(s.Variants) == 0 {
		target, err := s.target(s.URL, Variant{Method: s.Method, Body: s.Body})
		return []vegeta.Target{target}, err
	}
	targets := make([]vegeta.Target, len(s.Variants))
	for i, variant := range s.Variants {
		target, err := s.target(originOf(base)+variant.URI, variant)
		if err != nil {
			return nil, fmt.Errorf("target %d: %w", i+1, err)
		}
		targets[i] = target
	}
	return targets, nil
}

func originOf(base *url.URL) string {
	return (&url.URL{Scheme: base.Scheme, User: base.User, Host: base.Host}).String()
}

func (s Stream) target(rawURL string, variant Variant) (vegeta.Target, error) {
	address, err := parseURL(rawURL)
	if err != nil {
		return vegeta.Target{}, err
	}
	header := canonical(s.Header)
	for name, values := range canonical(variant.Header) {
		header[name] = values
	}
	if header["User-Agent"] == nil {
		header.Set("User-Agent", "midflight")
	}
	if address.User != nil && header["Authorization"] == nil {
		password, _ := address.User.Password()
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(address.User.Username()+":"+password)))
	}
	address.User = nil
	address.Host, err = httpguts.PunycodeHostPort(address.Host)
	if err != nil {
		return vegeta.Target{}, fmt.Errorf("the URL's host: %w", err)
	}
	target := vegeta.Target{Method: variant.Method, URL: address.String(), Header: header, Body: variant.Body}
	if s.Protocol == protocolGRPC {
		target.Method, target.Body = http.MethodPost, grpcFrame(target.Body)
		header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/grpc"))
		header.Set("Te", "trailers")
	}
	return target, validateTarget(target)
}

func canonical(header http.Header) http.Header {
	copied := http.Header{}
	for name, values := range header {
		for _, value := range values {
			copied.Add(name, value)
		}
	}
	return copied
}

func validateTarget(target vegeta.Target) error {
	if target.Method == http.MethodConnect {
		return errors.New("the method CONNECT is not supported")
	}
	if err := validateHeader(target.Header); err != nil {
		return err
	}
	request, err := target.Request()
	if err == nil && !httpguts.ValidHostHeader(request.Host) {
		return fmt.Errorf("%q is not a valid Host header", request.Host)
	}
	return err
}

func validateHeader(header http.Header) error {
	for name, values := range header {
		if err := validateHeaderName(name); err != nil {
			return err
		}
		if !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			return fmt.Errorf("the value of header %s has a control character", name)
		}
	}
	for _, name := range bodyHeaders {
		if header[name] != nil {
			return fmt.Errorf("header %s follows from the body and cannot be set", name)
		}
	}
	return nil
}

// parseURL keeps the URL out of its errors, as it may hold a credential.
func parseURL(raw string) (*url.URL, error) {
	parsed, err := url.Parse(raw)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("bad URL: %w", err)
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return nil, errors.New("the URL must start with http:// or https://")
	case parsed.Hostname() == "":
		return nil, errors.New("the URL has no host")
	case strings.Contains(parsed.RawQuery, " "):
		return nil, errors.New("the URL's query has a space; write it as %20")
	}
	return parsed, nil
}

// dialAddress returns the host:port that the stream dials. base is its URL.
func (s Stream) dialAddress(base *url.URL) (string, error) {
	defaultPort := "80"
	if base.Scheme == "https" {
		defaultPort = "443"
	}
	address := cmp.Or(s.Address, net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), defaultPort)))
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return "", fmt.Errorf("address %q is not host:port", address)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", fmt.Errorf("port %q is not a number from 1 to 65535", port)
	}
	return address, nil
}
