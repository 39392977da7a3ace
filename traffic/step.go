package traffic

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/midflight-dev/midflight/results"
)

// longestCapture is about the most that a server takes in one header.
const longestCapture = 8 << 10

var (
	reference = regexp.MustCompile(`\$\{\{ ([\w-]+) \}\}`)
	// referenceInPattern also finds one in text that was quoted to make a pattern.
	referenceInPattern = regexp.MustCompile(`\\?\$\\?\{\\?\{ ([\w-]+) \\?\}\\?\}`)
)

// Step is one request of a journey. In its URI, headers, body and patterns, ${{ NAME }} stands for what an earlier
// step captured, and ${{ id }} for a text that is new in each round.
type Step struct {
	Name string
	// Once marks a step that makes the session. Such steps come first, and are left out of later rounds.
	Once bool
	Variant
	Expect   Expect
	Captures []Capture
}

// Capture takes a value from a response: from one header, cookie or JSON field, or else from the whole body.
type Capture struct {
	Name                 string
	Header, Cookie, JSON string
	// Pattern, if set, narrows that to its first group, or to its match if it has no group.
	Pattern *regexp.Regexp
}

// values are what a user has captured, by name.
type values map[string]string

func (v values) fill(text string, references *regexp.Regexp, escape func(string) string) string {
	return references.ReplaceAllStringFunc(text, func(match string) string {
		return escape(v[references.FindStringSubmatch(match)[1]])
	})
}

func verbatim(value string) string { return value }

func inJSONString(value string) string {
	quoted, _ := json.Marshal(value) // A string always encodes.
	return string(quoted[1 : len(quoted)-1])
}

// fillRequest escapes each value as its place needs. shared are the stream's own headers.
func (v values) fillRequest(template Variant, shared http.Header) (filled Variant, err error) {
	filled = Variant{Method: template.Method, Header: http.Header{}}
	for name, texts := range template.Header {
		for _, text := range texts {
			filled.Header.Add(name, v.fill(text, reference, verbatim))
		}
	}
	contentType := filled.Header.Get("Content-Type")
	if contentType == "" {
		contentType = shared.Get("Content-Type")
	}
	escape := verbatim
	if strings.Contains(contentType, "json") {
		escape = inJSONString
	} else if strings.Contains(contentType, "x-www-form-urlencoded") {
		escape = url.QueryEscape
	}
	filled.Body = []byte(v.fill(string(template.Body), reference, escape))
	filled.URI, err = v.fillURI(template.URI)
	return filled, err
}

// fillURI keeps only the path and query of a captured link, so that a server can never send the load elsewhere.
func (v values) fillURI(template string) (string, error) {
	path, query, hasQuery := strings.Cut(template, "?")
	uri := v.fill(path, reference, strings.NewReplacer(" ", "%20").Replace)
	if hasQuery {
		uri += "?" + v.fill(query, reference, url.QueryEscape)
	}
	if strings.HasPrefix(template, "/") {
		return uri, nil
	}
	link, err := (&url.URL{Path: "/"}).Parse(uri)
	if err != nil || link.Opaque != "" {
		return "", fmt.Errorf("what was captured for %s is not a link", path)
	}
	return link.RequestURI(), nil
}

func (v values) fillExpect(template Expect) (filled Expect, err error) {
	filled = Expect{Status: template.Status, Header: map[string]*regexp.Regexp{}}
	for name, pattern := range template.Header {
		filled.Header[name], err = v.fillPattern(pattern)
		if err != nil {
			return filled, err
		}
	}
	filled.Body, err = v.fillPattern(template.Body)
	return filled, err
}

func (v values) fillPattern(pattern *regexp.Regexp) (*regexp.Regexp, error) {
	if pattern == nil || !referenceInPattern.MatchString(pattern.String()) {
		return pattern, nil
	}
	return regexp.Compile(v.fill(pattern.String(), referenceInPattern, regexp.QuoteMeta))
}

// find returns nothing for a value that could not be sent again. The body is already decoded.
func (c Capture) find(header http.Header, cookies []*http.Cookie, body []byte) (value string) {
	switch {
	case c.Header != "":
		value = header.Get(c.Header)
	case c.Cookie != "":
		for _, cookie := range cookies {
			if cookie.Name == c.Cookie {
				value = cookie.Value
			}
		}
	case c.JSON != "":
		value = jsonField(body, c.JSON)
	default:
		value = string(body)
	}
	if c.Pattern != nil {
		groups := c.Pattern.FindStringSubmatch(value)
		if groups == nil {
			return ""
		}
		value = groups[min(1, len(groups)-1)]
	}
	value = strings.TrimSpace(value)
	if len(value) > longestCapture || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return ""
	}
	return strings.Clone(value)
}

// missing is the failure of a response that lacks the value.
func (c Capture) missing() results.Failure {
	failure := results.Failure{Kind: results.WrongBody, Stage: results.Reading, Detail: "nothing to capture as " + c.Name}
	if c.Header != "" || c.Cookie != "" {
		failure.Kind = results.WrongHeader
	}
	return failure
}

// sendsCapturedHeader reports whether the step may carry a session that is a token and no cookie.
func (s Step) sendsCapturedHeader() bool {
	for _, match := range reference.FindAllStringSubmatch(fmt.Sprint(s.Header), -1) {
		if match[1] != roundID {
			return true
		}
	}
	return false
}
