package traffic

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/results"
)

const maxBodyKept = 1 << 20

// classifier gives a request its class, from the response alone.
type classifier struct {
	expect Expect
	rules  []Rule
	// bodyNeeded is how many bytes of a body the classifier will look at.
	bodyNeeded int64
}

func newClassifier(stream Stream, targets []vegeta.Target) classifier {
	c := classifier{expect: stream.Expect, rules: stream.Attribution}
	if stream.Protocol == protocolWebSocket && len(c.expect.Status) == 0 {
		c.expect.Status = []int{http.StatusSwitchingProtocols}
	}
	if stream.Protocol == protocolTCP {
		c.expect.Status = []int{0}
	}
	for _, target := range targets {
		_, query, _ := strings.Cut(target.URL, "?")
		c.bodyNeeded = max(c.bodyNeeded, int64(detailSpan(query)))
	}
	readsBody := func(r Rule) bool { return r.Body != nil || r.ReasonField != "" }
	if c.expect.readsBody() || slices.ContainsFunc(c.rules, readsBody) {
		c.bodyNeeded = maxBodyKept
	}
	return c
}

// classify classes a complete response. partial says that the result holds only the start of its body.
func (c *classifier) classify(result *vegeta.Result, partial bool, query string) (results.Class, results.Failure) {
	kind, missed := c.expect.missedByHead(result)
	if !missed && !c.expect.readsBody() {
		return results.OK, results.Failure{}
	}
	// Decoding waits until here, so that it is no part of the latency and a body that nobody reads costs nothing.
	body, undecodable := decodedBody(result, partial, c.bodyNeeded)
	if !missed && undecodable == nil && c.expect.matchesBody(body) {
		return results.OK, results.Failure{}
	}
	excerpt := string(body[:min(len(body), detailSpan(query))])
	if !missed && undecodable != nil {
		excerpt = undecodable.Error()
	}
	failure := results.Failure{Kind: cmp.Or(kind, results.WrongBody), Stage: results.Reading}
	failure.Detail = detail(excerpt, query)
	for _, rule := range c.rules {
		if component, ok := rule.match(result, body); ok {
			failure.Component = clip(component)
			failure.Reason = detail(cmp.Or(jsonField(body, rule.ReasonField), rule.Reason), query)
			return results.Platform, failure
		}
	}
	return results.Unattributed, failure
}

func (e Expect) missedByHead(result *vegeta.Result) (results.Kind, bool) {
	status := int(result.Code)
	if !slices.Contains(e.Status, status) && (len(e.Status) > 0 || status/100 != 2) {
		return results.WrongStatus, true
	}
	for name, pattern := range e.Header {
		if _, ok := matchHeader(result.Headers, name, pattern); !ok {
			return results.WrongHeader, true
		}
	}
	return "", false
}

func (r Rule) match(result *vegeta.Result, decodedBody []byte) (component string, ok bool) {
	component, _ = matchHeader(result.Headers, r.Header, r.HeaderValue)
	ok = (r.Header == "" || component != "") &&
		(len(r.Status) == 0 || slices.Contains(r.Status, int(result.Code))) &&
		(r.Body == nil || r.Body.Match(decodedBody))
	return cmp.Or(r.Component, component), ok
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
