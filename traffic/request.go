package traffic

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// firstWrite is how much of a request is written before the response is awaited. It fits a socket's buffer.
	firstWrite = 8 << 10
	idLength   = 32 // in hex digits: half name the stream, half number the request
)

// request is a stream's request, rendered once. Only its ID differs from one sending to the next.
type request struct {
	template    *http.Request
	first, rest []byte // the bytes on the wire; first holds all the headers
	idHeader    string
	idAt        int    // where in first the ID begins
	fixedID     string // set instead if the user gave the header a value
	protocol    string
	hold        time.Duration
	body        []byte
	address     string
	tls         *tls.Config // nil for plain HTTP
}

func newRequest(stream Stream) (*request, error) {
	target, err := parseURL(stream.URL)
	if err != nil {
		return nil, err
	}
	if stream.Protocol == GRPC {
		stream.Method, stream.Body = http.MethodPost, grpcFrame(stream.Body)
	}
	r := &request{protocol: stream.Protocol, hold: stream.Hold, body: stream.Body, idHeader: http.CanonicalHeaderKey(cmp.Or(stream.RequestIDHeader, defaultIDHeader))}
	if err := validateHeaderName(r.idHeader); err != nil {
		return nil, fmt.Errorf("request ID header: %w", err)
	}
	if r.address, err = dialAddress(stream.Address, target); err != nil {
		return nil, err
	}
	if target.Scheme == "https" {
		if r.tls, err = stream.TLS.Config(); err != nil {
			return nil, err
		}
		r.tls.ServerName = cmp.Or(r.tls.ServerName, target.Hostname())
		if r.tls.NextProtos = []string{"http/1.1"}; r.isHTTP2() {
			r.tls.NextProtos = []string{"h2"}
		}
	}
	if r.template, err = newTemplate(stream, target); err != nil {
		return nil, err
	}
	return r, r.render()
}

func (r *request) query() string { return r.template.URL.RawQuery }

func (r *request) isHTTP2() bool { return r.protocol == HTTP2 || r.protocol == GRPC }

// parseURL keeps the URL out of its errors, as it may hold a credential.
func parseURL(raw string) (*url.URL, error) {
	target, err := url.Parse(raw)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("bad URL: %w", err)
	case target.Scheme != "http" && target.Scheme != "https":
		return nil, errors.New("the URL must start with http:// or https://")
	case target.Hostname() == "":
		return nil, errors.New("the URL has no host")
	case strings.Contains(target.RawQuery, " "):
		return nil, errors.New("the URL's query has a space; write it as %20")
	}
	return target, nil
}

func dialAddress(address string, target *url.URL) (string, error) {
	if address == "" {
		port := "80"
		if target.Scheme == "https" {
			port = "443"
		}
		address = net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port))
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return "", fmt.Errorf("address %q is not host:port", address)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", fmt.Errorf("port %q is not a number from 1 to 65535", port)
	}
	return address, nil
}

func newTemplate(stream Stream, target *url.URL) (*http.Request, error) {
	if stream.Method == http.MethodConnect {
		return nil, errors.New("the method CONNECT is not supported")
	}
	template, err := http.NewRequest(stream.Method, target.String(), bytes.NewReader(stream.Body))
	if err != nil {
		return nil, err
	}
	header := template.Header
	for name, values := range stream.Header {
		if err := validateHeaderName(name); err != nil {
			return nil, err
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return nil, fmt.Errorf("the value of header %s has a control character", name)
			}
			header.Add(name, value)
		}
	}
	for _, name := range []string{"Content-Length", "Transfer-Encoding", "Trailer"} {
		if header[name] != nil {
			return nil, fmt.Errorf("header %s follows from the body and cannot be set", name)
		}
	}
	if host := header.Get("Host"); host != "" {
		if !httpguts.ValidHostHeader(host) {
			return nil, fmt.Errorf("%q is not a valid Host header", host)
		}
		template.Host = host
	}
	if stream.Protocol == GRPC {
		header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/grpc"))
		header.Set("Te", "trailers")
	}
	if header["User-Agent"] == nil {
		header.Set("User-Agent", "midflight")
	}
	if target.User != nil && header["Authorization"] == nil {
		password, _ := target.User.Password()
		template.SetBasicAuth(target.User.Username(), password)
	}
	// Told to close, a server may end a body by closing, and a held one that was cut would then look whole.
	template.Close = (stream.Connections == 0 && stream.Hold == 0) || httpguts.HeaderValuesContainsToken(header["Connection"], "close")
	return template, nil
}

func (r *request) render() error {
	var random [idLength / 2]byte
	_, _ = rand.Read(random[:]) // never fails
	placeholder := hex.EncodeToString(random[:])
	if r.fixedID = r.template.Header.Get(r.idHeader); r.fixedID == "" {
		r.template.Header.Set(r.idHeader, placeholder)
	}
	var buffer bytes.Buffer
	if err := r.template.Write(&buffer); err != nil {
		return fmt.Errorf("writing the request: %w", err)
	}
	wire := buffer.Bytes()
	split := min(len(wire), max(firstWrite, len(wire)-int(r.template.ContentLength)))
	// The rest is the end of the body, so a large one is not kept twice.
	r.first, r.rest = bytes.Clone(wire[:split]), r.body[len(r.body)-(len(wire)-split):]
	if r.idAt = bytes.Index(r.first, []byte(placeholder)); r.idAt < 0 && r.fixedID == "" {
		return fmt.Errorf("header %s cannot carry a request ID", r.idHeader)
	}
	return nil
}

// appendFirst appends the first write of the request with the given number.
func (r *request) appendFirst(buffer []byte, seq uint64) []byte {
	if r.fixedID != "" {
		return append(buffer, r.first...)
	}
	buffer = append(buffer, r.first[:r.idAt]...)
	buffer = r.appendID(buffer, seq)
	return append(buffer, r.first[r.idAt+idLength:]...)
}

func (r *request) appendID(buffer []byte, seq uint64) []byte {
	var number [8]byte
	binary.BigEndian.PutUint64(number[:], seq)
	return hex.AppendEncode(append(buffer, r.first[r.idAt:r.idAt+idLength/2]...), number[:])
}

func (r *request) id(seq uint64) string {
	if r.fixedID != "" {
		return r.fixedID
	}
	return string(r.appendID(nil, seq))
}
