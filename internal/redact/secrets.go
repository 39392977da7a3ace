// Package redact keeps credentials out of what a run writes down.
//
// Text that no verdict needs is not recorded at all (withhold.go). Text that is needed, such as a log, is searched for
// the secrets that the run knows of (sources.go), and then for what looks like a credential (patterns.go).
package redact

import (
	"maps"
	"strings"
	"sync"
)

// Mask stands where a credential was.
const Mask = "[redacted]"

const (
	// shortestSecret keeps ordinary text from matching. A shorter secret is not searched for.
	shortestSecret = 4
	// shortestPart is the same for a part of a body, a query or a header, which is more often an ordinary word.
	shortestPart = 7
	// shortestLine is the same for one line of a longer secret, such as a PEM key.
	shortestLine = 16
	// mostRemembered bounds the cache of masked texts.
	mostRemembered = 1024
)

// Secrets is the set of strings that must not be written. Its zero value is empty, and it is safe for concurrent use.
type Secrets struct {
	mu    sync.Mutex
	added map[string]bool
	// contents are the values whose parts have been added too.
	contents map[string]bool
	forms    index
	issued   issued
	names    map[string]bool
	// excerpts remembers what Excerpt returned, since failing requests repeat their text many times a second.
	excerpts map[string]string
}

// Add makes values secret, in plain and in their usual encodings.
func (s *Secrets) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		plain := strings.TrimSpace(value)
		if len(plain) < shortestSecret || plain == "true" || plain == "false" || s.added[value] {
			continue
		}
		s.added, s.excerpts = insert(s.added, value), nil
		s.forms.add(encodings(value)...)
		for line := range strings.Lines(plain) {
			line = strings.TrimSpace(line)
			if len(line) >= shortestLine && line != plain {
				s.forms.add(escapes(line)...)
			}
		}
	}
}

// AddNames keeps the names of objects readable, even if a secret equals one or is a part of one.
// The run records names anyway, so to mask one would only give the secret away.
func (s *Secrets) AddNames(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if name != "" && !s.names[name] {
			s.names, s.excerpts = insert(s.names, name), nil
		}
	}
}

func insert(set map[string]bool, member string) map[string]bool {
	if set == nil {
		set = map[string]bool{}
	}
	set[member] = true
	return set
}

// Holds reports whether a text has a known secret in it.
func (s *Secrets) Holds(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.withoutNames(text, s.forms.find(text, false))) > 0
}

// Text masks every known secret in a text, and whatever else in it looks like a credential.
func (s *Secrets) Text(text string) string { return s.mask(text, false) }

// Excerpt is Text for the start of something longer, which may end inside a secret.
func (s *Secrets) Excerpt(text string) string {
	s.mu.Lock()
	masked, known := s.excerpts[text]
	secretCount := len(s.added) + len(s.issued.hashes)
	s.mu.Unlock()
	if known {
		return masked
	}
	masked = s.mask(text, true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.excerpts == nil || len(s.excerpts) >= mostRemembered {
		s.excerpts = map[string]string{}
	}
	if secretCount == len(s.added)+len(s.issued.hashes) {
		s.excerpts[text] = masked
	}
	return masked
}

// Error masks an error's message. The result wraps the original, so errors.Is and errors.As still see it.
func (s *Secrets) Error(err error) error {
	if err == nil {
		return nil
	}
	return &maskedError{s.Text(err.Error()), err}
}

// ErrorAbout is Error for one that may quote any of the given Helm values, as a template's or the API server's does.
// It masks them all, since there may be no rendered Secret to say which are credentials.
func (s *Secrets) ErrorAbout(err error, values ...map[string]any) error {
	if err == nil {
		return nil
	}
	s.mu.Lock()
	given := Secrets{names: maps.Clone(s.names)}
	s.mu.Unlock()
	for _, tree := range values {
		eachLeaf(tree, "", func(_, text string) {
			if !IsHarmless(text) {
				given.Add(text)
			}
		})
	}
	return given.Error(s.Error(err))
}

type maskedError struct {
	message string
	cause   error
}

func (e *maskedError) Error() string { return e.message }
func (e *maskedError) Unwrap() error { return e.cause }

func (s *Secrets) mask(text string, cutShort bool) string {
	if len(text) < shortestSecret {
		return text
	}
	// The patterns are slow on a long log, so they run outside the lock.
	spans := findPatterns(text)
	s.mu.Lock()
	spans = append(spans, s.issued.find(text, cutShort)...)
	spans = s.withoutNames(text, append(spans, s.forms.find(text, cutShort)...))
	s.mu.Unlock()
	return replace(text, spans)
}
