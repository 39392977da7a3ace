package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"strconv"
	"strings"
)

// longestEncoded bounds the memory that a large Secret or body takes. A longer value is only escaped.
const longestEncoded = 16 << 10

// encodings gives a value in each form in which a program is likely to print it.
func encodings(value string) []string {
	plain := strings.TrimSpace(value)
	forms := escapes(plain)
	if len(value) > longestEncoded {
		return forms
	}
	forms = append(forms, url.QueryEscape(plain), url.PathEscape(plain), url.User(plain).String(),
		strings.ReplaceAll(url.QueryEscape(plain), "+", "%20"), html.EscapeString(plain), hex.EncodeToString([]byte(plain)))
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(value)), encoding.EncodeToString([]byte(plain)))
		forms = append(forms, insideBase64(encoding, plain)...)
	}
	return forms
}

// escapes gives a value as it stands between quotes, and as it does once a logger has quoted that again.
func escapes(plain string) []string {
	mayBeEscaped := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"'\/<>&`, r) }
	if !strings.ContainsFunc(plain, mayBeEscaped) {
		return []string{plain}
	}
	forms := []string{
		plain, strings.ReplaceAll(plain, "'", "''"), strings.ReplaceAll(plain, "'", `'\''`),
		strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`).Replace(plain),
	}
	for _, once := range []string{
		unwrap(strconv.Quote(plain)), unwrap(strconv.QuoteToASCII(plain)), inJSON(plain, true), inJSON(plain, false),
		strings.ReplaceAll(inJSON(plain, false), "/", `\/`),
	} {
		forms = append(forms, once, inJSON(once, false), inJSON(once, true))
	}
	return forms
}

func inJSON(text string, escapeHTML bool) string {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // A string always encodes.
	return unwrap(strings.TrimSpace(quoted.String()))
}

func unwrap(quoted string) string { return quoted[1 : len(quoted)-1] }

// insideBase64 gives the characters that depend on a value alone, at each of the three places where it can start
// within a longer text, such as user:password.
func insideBase64(encoding *base64.Encoding, plain string) (forms []string) {
	const bitsInByte, bitsInCharacter = 8, 6
	for offset := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, offset), plain...))
		first := (offset*bitsInByte + bitsInCharacter - 1) / bitsInCharacter
		last := (offset + len(plain)) * bitsInByte / bitsInCharacter
		if last-first >= shortestPart {
			forms = append(forms, encoded[first:last])
		}
	}
	return forms
}
