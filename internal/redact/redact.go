// Package redact keeps credentials out of what a run writes down.
package redact

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask stands where a credential was.
const Mask = "[redacted]"

const (
	// A shorter secret is not searched for, since it would match ordinary text.
	shortest = 4
	// A line of a longer secret, such as a PEM key, is a secret by itself from this length.
	shortestLine = 16
	// Text that was cut short in the middle of a secret is masked from this many bytes of it.
	shortestStub = 6
)

// Secrets is the set of strings that must not be written. Its zero value is empty, and it is safe for concurrent use.
type Secrets struct {
	mu       sync.Mutex
	known    map[string]bool
	replacer *strings.Replacer
}

// Add makes a value secret, in plain and in its usual encodings.
func (s *Secrets) Add(value string) {
	plain := strings.TrimSpace(value)
	if len(plain) < shortest {
		return
	}
	forms := []string{plain, base64.StdEncoding.EncodeToString([]byte(value)), url.QueryEscape(plain)}
	for line := range strings.Lines(plain) {
		if line = strings.TrimSpace(line); len(line) >= shortestLine {
			forms = append(forms, line)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string]bool{}
	}
	for _, form := range forms {
		if !s.known[form] {
			s.known[form], s.replacer = true, nil
		}
	}
}

var plainHeaders = []string{"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Type", "Host", "User-Agent"}

// AddHeader makes a request header's value secret, unless the header is one that never holds a credential.
func (s *Secrets) AddHeader(name, value string) {
	if slices.Contains(plainHeaders, http.CanonicalHeaderKey(name)) {
		return
	}
	s.Add(value)
	// A server may echo the token without its scheme, or one cookie of several.
	for _, part := range strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == ';' || r == '=' }) {
		if len(part) > len("Bearer") {
			s.Add(part)
		}
	}
}

// AddURL makes a URL's password and its query's credentials secret.
func (s *Secrets) AddURL(address *url.URL) {
	password, _ := address.User.Password()
	if s.Add(password); password != "" {
		s.Add(address.User.Username() + ":" + password) // as Basic authentication encodes it
	}
	for name, values := range address.Query() {
		if isCredential(name) || name == "key" || name == "sig" {
			for _, value := range values {
				s.Add(value)
			}
		}
	}
}

var passwordInURL = regexp.MustCompile(`(://[^/:@\s]*:)[^/\s]+@`)

// Text masks every secret in a text, and the password of any URL.
func (s *Secrets) Text(text string) string {
	if text == "" {
		return ""
	}
	s.mu.Lock()
	if s.replacer == nil {
		var pairs []string
		// Longest first, so that a secret that holds another is masked whole.
		for _, secret := range slices.SortedFunc(maps.Keys(s.known), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
			pairs = append(pairs, secret, Mask)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	if text = replacer.Replace(text); strings.Contains(text, "://") {
		return passwordInURL.ReplaceAllString(text, "${1}"+Mask+"@")
	}
	return text
}

// Excerpt is Text for the start of something longer, which may end inside a secret.
func (s *Secrets) Excerpt(text string) string {
	text = s.Text(text)
	cut := len(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	for secret := range s.known {
		for length := min(len(secret), len(text)); length >= shortestStub && len(text)-length < cut; length-- {
			if strings.HasSuffix(text, secret[:length]) {
				cut = len(text) - length
			}
		}
	}
	if cut == len(text) {
		return text
	}
	return text[:cut] + Mask
}
