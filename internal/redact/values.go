package redact

import (
	"fmt"
	"regexp"
	"strconv"
)

var (
	credentialName = regexp.MustCompile(`(?i)passw|passphrase|pass$|pwd|secret|token|credential|.key$|keypem|private|dsn|connectionstring|authorization|auth$|cookie|salt|licen[cs]e|dockerconfig`)
	// These name or locate a credential without holding one.
	pointerName = regexp.MustCompile(`(?i)^existing|(name|names|ref|file|path|topologykey|pullsecrets)$`)
	// An assignment inside a string: --db-password=X, jdbc:...?password=X, or password: X in a config file.
	assignment = regexp.MustCompile(`([\w.-]+)"?(?:=|: +| = )["']?([^\s"'&;,{}]+)`)
)

func isCredential(name string) bool {
	return credentialName.MatchString(name) && !pointerName.MatchString(name)
}

// Values returns a copy of Helm values with their credentials masked, and makes those secret from now on.
// A value is a credential if its key, or one above it, reads like one, or if it is already secret.
func (s *Secrets) Values(values map[string]any) map[string]any {
	s.mask(values, false) // learns them all first, since one credential may stand under two keys
	return s.mask(values, false).(map[string]any)
}

func (s *Secrets) mask(value any, hidden bool) any {
	switch typed := value.(type) {
	case nil, bool:
		return value
	case map[string]any:
		// An environment variable: {name: DB_PASSWORD, value: ...}
		variable, _ := typed["name"].(string)
		out := make(map[string]any, len(typed))
		for key, child := range typed {
			inherited := hidden && !pointerName.MatchString(key)
			out[key] = s.mask(child, inherited || isCredential(key) || (key == "value" && isCredential(variable)) || (key == "key" && !namesAKey(typed)))
		}
		return out
	case []any:
		out := make([]any, len(typed))
		for i, child := range typed {
			out[i] = s.mask(child, hidden)
		}
		return out
	}
	text := fmt.Sprint(value)
	if number, isNumber := value.(float64); isNumber {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if hidden && text != "" {
		s.Add(text)
		return Mask
	}
	for _, pair := range assignment.FindAllStringSubmatch(text, -1) {
		if isCredential(pair[1]) {
			s.Add(pair[2])
		}
	}
	if masked := s.Text(text); masked != text {
		return masked
	}
	return value
}

// namesAKey tells a toleration, a selector or a reference to a Secret from a mapping whose "key" is a private one.
func namesAKey(mapping map[string]any) bool {
	for _, sibling := range []string{"operator", "effect", "name", "path"} {
		if _, has := mapping[sibling]; has {
			return true
		}
	}
	return false
}
