package redact

import (
	"hash/maphash"
	"net/url"
	"slices"
	"strings"
)

var issuedSeed = maphash.MakeSeed()

// issued holds the secrets that a server hands out under load. There may be a new one for each request, so adding
// one takes no sorting, and only its start, its length and its hash are kept.
type issued struct {
	lengths map[string][]int // by the first bytes
	hashes  map[uint64]bool
}

// AddIssued makes a cookie or a captured value secret, in plain, escaped and percent-encoded form.
func (s *Secrets) AddIssued(value string) {
	forms := append(escapes(value), url.QueryEscape(value), url.PathEscape(value))
	if decoded, err := url.PathUnescape(value); err == nil {
		forms = append(forms, decoded)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, form := range forms {
		if len(form) >= shortestPart && s.issued.add(form) {
			s.excerpts = nil
		}
	}
}

func (x *issued) add(form string) (isNew bool) {
	hash, start := maphash.String(issuedSeed, form), form[:shortestPart]
	if x.hashes[hash] {
		return false
	}
	if x.hashes == nil {
		x.hashes, x.lengths = map[uint64]bool{}, map[string][]int{}
	}
	x.hashes[hash] = true
	if !slices.Contains(x.lengths[start], len(form)) {
		x.lengths[strings.Clone(start)] = append(x.lengths[start], len(form))
	}
	return true
}

// find returns each form in a text. With cutShort, an end that starts like a longer form counts too.
func (x *issued) find(text string, cutShort bool) (spans []span) {
	for at := 0; at+shortestPart <= len(text) && len(x.hashes) > 0; at++ {
		for _, length := range x.lengths[text[at:at+shortestPart]] {
			end := min(at+length, len(text))
			if x.hashes[maphash.String(issuedSeed, text[at:end])] || (cutShort && end < at+length) {
				spans = append(spans, span{at, end})
			}
		}
	}
	return spans
}
