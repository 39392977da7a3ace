// Package download fetches files over HTTP, within limits, and keeps credentials out of errors and redirects.
package download

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// Timeout bounds one download.
	Timeout = 5 * time.Minute
	// Limit is the size of the largest download, in bytes.
	Limit = 256 << 20

	answerTimeout = 30 * time.Second
	maxRedirects  = 10
)

// IsHTTP reports whether text is an http or https URL.
func IsHTTP(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

// Redact removes the parts of a URL that can hold credentials. Other text is left alone.
func Redact(text string) string {
	scheme, _, isURL := strings.Cut(text, "://")
	if !isURL {
		return text
	}
	address, err := ParseURL(text)
	if err != nil {
		return scheme + "://..."
	}
	address.User, address.RawQuery, address.Fragment = nil, "", ""
	return address.String()
}

// ParseURL parses a URL with a host. Its error does not quote the URL.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		// The parser's error quotes the URL, password included.
		return nil, errors.New("the URL is malformed (percent-encode special characters in a password)")
	}
	return address, nil
}

// WithoutURL drops the address that net/http puts in its errors, with its user name and query.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// NewClient returns a client that sends no credentials along a redirect to another origin. tlsConfig may be nil.
func NewClient(tlsConfig *tls.Config) *http.Client {
	return &http.Client{
		Timeout: Timeout,
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: answerTimeout}).DialContext,
			TLSClientConfig:       tlsConfig,
			TLSHandshakeTimeout:   answerTimeout,
			ResponseHeaderTimeout: answerTimeout,
			IdleConnTimeout:       time.Second,
			// Some servers label a .tgz as gzip-encoded; unpacking it here would spoil it.
			DisableCompression: true,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) >= maxRedirects {
				return errors.New("too many redirects")
			}
			next.Header.Del("Referer")
			if !SameOrigin(next.URL, via[0].URL) {
				next.Header.Del("Authorization")
			}
			return nil
		},
	}
}

// SameOrigin reports whether two URLs share a scheme, host and port.
func SameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// Get fetches an address, whose user information is sent as basic authentication.
func Get(ctx context.Context, client *http.Client, address *url.URL) (body []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("download %s: %w", Redact(address.String()), WithoutURL(err))
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if address.User != nil {
		password, _ := address.User.Password()
		request.SetBasicAuth(address.User.Username(), password)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	if response.ContentLength > Limit {
		return nil, TooLarge(Limit)
	}
	return ReadAtMost(response.Body, Limit)
}

// ReadAtMost reads everything, and fails if that is more than limit bytes.
func ReadAtMost(reader io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(reader, limit+1))
	if int64(len(data)) > limit {
		return nil, TooLarge(limit)
	}
	return data, err
}

// TooLarge returns the error for something that is over a limit in bytes.
func TooLarge(limit int64) error { return fmt.Errorf("it is over the limit of %d MiB", limit>>20) }
