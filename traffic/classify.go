package traffic

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

const maxBodyKept = 1 << 20

// classifier gives a request its class, from the response alone.
type classifier struct {
	expect Expect
	rules  []Rule
	// query is the URL's. It may hold a credential, and servers echo it.
	query string
	// bodyNeeded is how many bytes of a body the classifier will look at.
	bodyNeeded int64
}

func newClassifier(stream Stream, query string) classifier {
	c := classifier{expect: stream.Expect, rules: stream.Attribution, query: query, bodyNeeded: maxBodyKept}
	readsBody := func(r Rule) bool { return r.Body != nil || r.ReasonField != "" }
	if c.expect.Body == nil && !slices.ContainsFunc(c.rules, readsBody) {
		c.bodyNeeded = int64(c.detailSpan())
	}
	return c
}

// ofResponse classes a complete response.
func (c *classifier) ofResponse(r response) (results.Class, results.Failure) {
	kind, missed := c.expect.missedByHead(r)
	if !missed && c.expect.Body == nil {
		return results.OK, results.Failure{}
	}
	// Decoding waits until here, so that it is no part of the latency and a body that nobody reads costs nothing.
	var undecodable error
	r.body, undecodable = r.decodedBody(c.bodyNeeded)
	if !missed && undecodable == nil && c.expect.Body.Match(r.body) {
		return results.OK, results.Failure{}
	}
	excerpt := string(r.body[:min(len(r.body), c.detailSpan())])
	if !missed && undecodable != nil {
		excerpt = undecodable.Error()
	}
	failure := results.Failure{Kind: cmp.Or(kind, results.WrongBody), Stage: results.Reading, Detail: c.detail(excerpt)}
	for _, rule := range c.rules {
		if component, ok := rule.match(r); ok {
			failure.Component = clip(component)
			failure.Reason = c.detail(cmp.Or(jsonField(r.body, rule.ReasonField), rule.Reason))
			return results.Platform, failure
		}
	}
	return results.Unattributed, failure
}

func (e Expect) missedByHead(r response) (results.Kind, bool) {
	if !slices.Contains(e.Status, r.status) && (len(e.Status) > 0 || r.status/100 != 2) {
		return results.WrongStatus, true
	}
	for name, pattern := range e.Header {
		if _, ok := matchHeader(r.header, name, pattern); !ok {
			return results.WrongHeader, true
		}
	}
	return "", false
}

func (rule Rule) match(r response) (component string, ok bool) {
	if rule.Header != "" {
		if component, _ = matchHeader(r.header, rule.Header, rule.HeaderValue); component == "" {
			return "", false
		}
	}
	if len(rule.Status) > 0 && !slices.Contains(rule.Status, r.status) {
		return "", false
	}
	if rule.Body != nil && !rule.Body.Match(r.body) {
		return "", false
	}
	return cmp.Or(rule.Component, component), true
}

// matchHeader returns the first of the header's values that matches. A nil pattern matches any.
func matchHeader(header http.Header, name string, pattern *regexp.Regexp) (string, bool) {
	for _, value := range header.Values(name) {
		if pattern == nil || pattern.MatchString(value) {
			return value, true
		}
	}
	return "", false
}

// jsonField returns the string, number or boolean at a dotted path, or "" if there is none.
func jsonField(document json.RawMessage, path string) string {
	var object map[string]json.RawMessage
	if path == "" || json.Unmarshal(document, &object) != nil {
		return ""
	}
	value, ok := object[path] // a name may itself hold a dot
	if !ok {
		name, rest, _ := strings.Cut(path, ".")
		return jsonField(object[name], rest)
	}
	var text string
	if json.Unmarshal(value, &text) == nil || value[0] == '{' || value[0] == '[' {
		return text
	}
	return string(value)
}
