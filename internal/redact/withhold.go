package redact

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
)

var (
	// harmless matches a switch, a version, and a small number with or without a unit.
	harmless = regexp.MustCompile(`^(true|false|null|v?\d{1,3}(\.\d{1,3}){1,2}|-?\d{1,3}(ms|[smh%]|[KMGT]i?)?)$`)
	word     = regexp.MustCompile(`^[a-z]{1,8}$`)
)

// IsHarmless reports whether a text's form alone shows that it is no credential.
func IsHarmless(text string) bool { return len(text) < shortestSecret || harmless.MatchString(text) }

// IsWord reports whether a text is a short word, such as a log level, which a message may quote.
func IsWord(text string) bool { return word.MatchString(text) }

// Withhold copies a tree of values, with a mask in place of each one that is not harmless.
func (s *Secrets) Withhold(value any) any {
	return s.mapLeaves(value, func(leaf any) any {
		if IsHarmless(leafText(leaf)) {
			return leaf
		}
		return Mask
	})
}

// Shown copies a tree of values for a message. It keeps numbers and the text that isPublic accepts, unless they are
// known secrets, and masks the rest.
func (s *Secrets) Shown(value any, isPublic func(text string) bool) any {
	return s.mapLeaves(value, func(leaf any) any {
		text, isText := leaf.(string)
		if s.Holds(leafText(leaf)) || (isText && !IsHarmless(text) && !isPublic(text)) {
			return Mask
		}
		return leaf
	})
}

// Masked copies a tree of values, with a mask in place of each known secret. It is for digests, not for showing.
func (s *Secrets) Masked(value any) any {
	return s.mapLeaves(value, func(leaf any) any {
		if s.Holds(leafText(leaf)) {
			return s.Text(leafText(leaf))
		}
		return leaf
	})
}

func (s *Secrets) mapLeaves(value any, change func(leaf any) any) any {
	switch typed := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(typed))
		for key, child := range typed {
			// The digest keeps two masked keys apart.
			if len(key) >= shortestLine && s.Holds(key) {
				key = Mask + Digest([]byte(key))[:4]
			}
			copied[key] = s.mapLeaves(child, change)
		}
		return copied
	case []any:
		copied := make([]any, len(typed))
		for i, child := range typed {
			copied[i] = s.mapLeaves(child, change)
		}
		return copied
	}
	return change(value)
}

// leafText gives a string or a number as text. For anything else it gives none.
func leafText(leaf any) string {
	switch typed := leaf.(type) {
	case string:
		return typed
	case int64:
		return strconv.FormatInt(typed, 10)
	case float64:
		return strconv.FormatFloat(typed, 'f', -1, 64)
	}
	return ""
}

// Digest identifies text that was withheld. It is slow on purpose, so that guesses at a weak password are costly.
func Digest(text []byte) string {
	const iterations = 20_000
	sum := sha256.Sum256(text)
	// The only errors are for lengths that these constants do not have.
	key, _ := pbkdf2.Key(sha256.New, string(sum[:]), []byte("midflight withheld text"), iterations, sha256.Size)
	return hex.EncodeToString(key)
}
