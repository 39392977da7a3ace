package scenarios

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Target is a Service, a port and a path: SERVICE[.NAMESPACE]:PORT[/PATH].
type Target struct {
	Service   string
	Namespace string // empty for the release's
	Port      string // a number or a name
	Path      string // with its query
}

var targetForm = regexp.MustCompile(`^([a-z0-9][-a-z0-9]*)(?:\.([a-z0-9][-a-z0-9]*))?:([a-z0-9][-a-z0-9]*)([/?].*)?$`)

// UnmarshalText reads a target.
func (t *Target) UnmarshalText(text []byte) error {
	parts := targetForm.FindStringSubmatch(string(text))
	// The query may hold a credential.
	shown, _, _ := strings.Cut(string(text), "?")
	if parts == nil {
		return fmt.Errorf("%q is not a target; write SERVICE:PORT/PATH, such as web:80/healthz", shown)
	}
	*t = Target{Service: parts[1], Namespace: parts[2], Port: parts[3], Path: "/" + strings.TrimPrefix(parts[4], "/")}
	if _, err := url.ParseRequestURI(t.Path); err != nil {
		return fmt.Errorf("the path of target %q is not valid in a URL", shown)
	}
	return nil
}

// String leaves out the query, which may hold a credential.
func (t Target) String() string {
	path, _, _ := strings.Cut(t.Path, "?")
	return strings.TrimSuffix(t.Service+"."+t.Namespace, ".") + ":" + t.Port + path
}

// UnmarshalText reads a status code.
func (s *Status) UnmarshalText(text []byte) error {
	code, err := strconv.Atoi(string(text))
	if err != nil || code < 100 || code > 599 {
		return fmt.Errorf("%q is not an HTTP status; list codes from 100 to 599", text)
	}
	*s = Status(code)
	return nil
}

// Allowance is a count, such as 3, or a ratio, such as 0.1% or 0.001.
type Allowance struct {
	Count int64
	Ratio float64
}

// UnmarshalText reads an allowance.
func (a *Allowance) UnmarshalText(text []byte) error {
	if count, err := strconv.ParseInt(string(text), 10, 64); err == nil && count >= 0 {
		*a = Allowance{Count: count}
		return nil
	}
	number, isPercent := strings.CutSuffix(string(text), "%")
	if isPercent {
		// Shifting the exponent is exact, where dividing by 100 can land just under the ratio that was written.
		number = strings.TrimSpace(number) + "e-2"
	}
	ratio, err := strconv.ParseFloat(number, 64)
	// 1.0 could mean one request or all of them, so only a percentage may reach the whole.
	if err != nil || !(ratio >= 0) || ratio > 1 || (ratio == 1 && !isPercent) {
		return fmt.Errorf("%q is not a budget; write a count such as 3, or a ratio such as 0.1%%", text)
	}
	*a = Allowance{Ratio: ratio}
	return nil
}

// Pattern returns the expression that the text must match, or nil if any will do.
func (t Text) Pattern() *regexp.Regexp {
	switch {
	case t.Equals != nil:
		return regexp.MustCompile(`\A` + regexp.QuoteMeta(*t.Equals) + `\z`)
	case t.Contains != nil:
		return regexp.MustCompile(regexp.QuoteMeta(*t.Contains))
	}
	return t.Matches
}

// Bytes are written in hexadecimal, with spaces anywhere.
type Bytes string

// UnmarshalText reads them.
func (b *Bytes) UnmarshalText(text []byte) error {
	decoded, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	if err != nil {
		return errors.New("write two hexadecimal digits for each byte, such as 0d 0a")
	}
	*b = Bytes(decoded)
	return nil
}
