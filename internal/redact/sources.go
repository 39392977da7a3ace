package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// AddContent makes a Secret's value or a request's body secret, and also the parts that a program may print alone.
func (s *Secrets) AddContent(content string) {
	s.mu.Lock()
	isKnown := s.contents[content]
	s.contents = insert(s.contents, content)
	s.mu.Unlock()
	if isKnown {
		return
	}
	s.Add(content)
	if len(content) > longestEncoded {
		return
	}
	s.AddFound(content)
	var document any
	if json.Unmarshal([]byte(content), &document) == nil {
		eachLeaf(document, "", func(_, text string) { s.addParts(text) })
	}
}

// AddRequest makes a request's login, query, headers and body secret.
func (s *Secrets) AddRequest(address string, header http.Header, body []byte) {
	s.AddURL(address)
	for name, values := range header {
		for _, value := range values {
			s.addHeader(name, value)
		}
	}
	if len(body) >= shortestPart {
		s.AddContent(string(body))
	}
	if len(body) <= longestEncoded && !json.Valid(body) {
		s.addForm(string(body))
	}
}

// AddArguments looks for credentials in a command line.
func (s *Secrets) AddArguments(arguments []string) {
	list := make([]any, len(arguments))
	for i, argument := range arguments {
		list[i] = argument
	}
	s.AddFoundIn(list)
}

// AddPatch looks for credentials in a patch, which is JSON. All that a patch gives a Secret is secret.
func (s *Secrets) AddPatch(object, patch string) {
	var tree any
	if json.Unmarshal([]byte(patch), &tree) != nil {
		return
	}
	s.AddFoundIn(tree)
	if fields, isMapping := tree.(map[string]any); isMapping && strings.HasPrefix(strings.ToLower(object), "secret") {
		fields["kind"] = "Secret"
		s.AddObject(fields)
	}
}

func (s *Secrets) addParts(parts ...string) {
	for _, part := range parts {
		if len(part) >= shortestPart {
			s.Add(part)
		}
	}
}

func (s *Secrets) addForm(encoded string) {
	form, _ := url.ParseQuery(encoded) // It returns the pairs that did parse.
	for _, values := range form {
		s.addParts(values...)
	}
}

// AddFound makes secret what looks like a credential in a text, so that it is also masked where it stands alone.
func (s *Secrets) AddFound(text string) {
	for _, found := range findPatterns(text) {
		secret := text[found.start:found.end]
		s.Add(secret)
		if decoded, err := url.PathUnescape(secret); err == nil {
			s.Add(decoded)
		}
	}
}

// plainHeaders never hold a credential.
var plainHeaders = []string{
	"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Encoding", "Content-Type",
	"Host", "User-Agent",
}

func (s *Secrets) addHeader(name, value string) {
	if slices.Contains(plainHeaders, http.CanonicalHeaderKey(name)) {
		return
	}
	s.Add(value)
	// A server may echo the token without its scheme, or one cookie of several.
	s.addParts(strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == ';' || r == '=' })...)
	request := http.Request{Header: http.Header{"Authorization": {value}}}
	if user, password, isBasic := request.BasicAuth(); isBasic {
		s.addLogin(user, password)
	}
}

// addLogin takes a user with no password, or with a long name, for a token.
func (s *Secrets) addLogin(user, password string) {
	s.Add(user+":"+password, password)
	if password == "" || len(user) >= shortestLine {
		s.Add(user)
	}
}

// AddURL makes a URL's login and its query secret. It ignores text that is no URL.
func (s *Secrets) AddURL(text string) {
	if _, query, hasQuery := strings.Cut(text, "?"); hasQuery {
		s.addParts(query)
		s.addForm(query)
		s.AddFound(query)
	}
	if address, err := url.Parse(text); err == nil && address.User != nil {
		password, _ := address.User.Password()
		s.addLogin(address.User.Username(), password)
	}
}

// AddObject makes the data of a Kubernetes Secret secret, and looks for credentials in a workload's arguments and
// variables. It keeps the object's name readable.
func (s *Secrets) AddObject(object map[string]any) {
	metadata, _ := object["metadata"].(map[string]any)
	s.AddNames(leafText(metadata["name"]), leafText(metadata["namespace"]))
	switch object["kind"] {
	case "Secret":
		eachLeaf(object["stringData"], "", func(_, text string) { s.AddContent(text) })
		eachLeaf(object["data"], "", func(_, text string) {
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				text = string(decoded)
			}
			s.AddContent(text)
		})
	case "CustomResourceDefinition":
		// Its descriptions are long, and are about credentials more often than they hold one.
	default:
		s.AddFoundIn(object["spec"])
	}
}

// AddFoundIn is AddFound for a tree of values. It reads each value beside its key, or beside the argument before it.
func (s *Secrets) AddFoundIn(tree any) {
	eachLeaf(tree, "", func(label, text string) {
		if len(text) < shortestSecret || len(text) > longestEncoded {
			return
		}
		s.AddFound(text)
		if label != "" && len(findPatterns(label+"=placeholder")) > 0 {
			s.Add(text)
		}
	})
}

// eachLeaf visits each string and number with its label: its key, its variable's name, or the flag before it.
func eachLeaf(value any, label string, visit func(label, text string)) {
	switch typed := value.(type) {
	case map[string]any:
		for key, child := range typed {
			if name := leafText(typed["name"]); key == "value" && name != "" {
				key = name
			}
			eachLeaf(child, key, visit)
		}
	case []any:
		flag := ""
		for _, child := range typed {
			eachLeaf(child, flag, visit)
			flag = leafText(child)
			if !strings.HasPrefix(flag, "-") || strings.Contains(flag, "=") {
				flag = ""
			}
		}
	default:
		visit(label, leafText(value))
	}
}
