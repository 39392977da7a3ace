// Package traffic turns streams of requests, and of probes' work, into samples.
//
// The load is an open loop: requests fall due on a fixed schedule, whatever became of earlier ones.
// Each one goes out at most once and yields exactly one sample.
package traffic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/midflight-dev/midflight/results"
)

const (
	defaultTimeout  = 10 * time.Second
	defaultIDHeader = "X-Request-Id"
)

// The protocols. A connection carries one request at a time in all of them.
const (
	protocolHTTP1     = "http1"
	protocolHTTP2     = "http2" // without TLS, by prior knowledge
	protocolGRPC      = "grpc"  // the body is one message, and a status counts as the HTTP one that it maps to
	protocolWebSocket = "websocket"
	protocolTCP       = results.ProtocolTCP // the body is sent as it is, and only the URL's host and scheme count
)

var protocols = []string{"", protocolHTTP1, protocolHTTP2, protocolGRPC, protocolWebSocket, protocolTCP}

// Stream is one named flow of requests.
type Stream struct {
	Name string
	// URL is scheme://host[:port]/path?query. Its host is the default Host header and TLS server name.
	URL string
	// Address, if set, is the host:port to dial instead of the URL's. A name is looked up for each new connection.
	Address string
	Method  string      // GET by default
	Header  http.Header // a Host entry overrides the Host header
	Body    []byte
	// Variants, if there are any, take the place of the method, path and body.
	Variants []Variant
	// Journey, if it has steps, takes the place of the method, path, body and Expect. Users take them in order, each
	// with a cookie jar, and each step is one of the stream's requests. There is at least one user.
	Journey []Step
	Users   int
	// Learn, if set, is given each cookie and captured value before any sample that may quote it reaches the sink.
	// Calls may be concurrent.
	Learn    func(secret string) `json:"-"`
	Protocol string              // http1, which is the default, http2, grpc, websocket or tcp
	// Hold is how long a response with no end of its own is listened to. It is OK if it lasts and does not go silent,
	// or if the server ends it properly. Its latency is then that of its header.
	Hold time.Duration
	TLS  *TLS    // used if the URL is https
	Rate float64 // per second, once any ramp is over
	Ramp results.Ramp
	// Connections is how many to keep alive and use in turn. With 0, each request dials its own.
	Connections int
	// Timeout bounds one request, from when the generator took it up. It is 10 s by default.
	Timeout time.Duration
	// MaxInFlight caps the requests under way; any beyond it are unsent.
	// The default leaves room for every request to time out. The ceiling is 16,384.
	MaxInFlight int
	Expect      Expect
	// Attribution is tried in order on a complete response that misses Expect.
	Attribution []Rule
	// IdentityHeader is the response header, if any, that names the pod.
	IdentityHeader string
	// RequestIDHeader, X-Request-Id by default, carries a unique ID unless Header gives it a value.
	// A failure keeps the response's value of it, or else the one sent.
	RequestIDHeader string
	// Command, if set, is run on this machine in place of each request.
	Command *Command
	// Work, if set, is done in place of each request. Only the name, rate, ramp, timeout and cap then apply.
	Work Work `json:"-"`
}

// Work does a probe's work once, within the stream's timeout. It fills in the class, status, identity and failure
// of a sample. It also gives the latency if it tidies up after its result is in.
type Work func(ctx context.Context, seq uint64) results.Sample

// Expect is what makes a complete response OK.
type Expect struct {
	Status []int                     // empty means any 2xx
	Header map[string]*regexp.Regexp // a nil pattern asks only that the header is present
	Body   *regexp.Regexp            // matched against the first MiB, once any Content-Encoding is undone
	Bytes  []byte                    // must be somewhere in that, and unlike a pattern need not be UTF-8
}

func (e Expect) readsBody() bool { return e.Body != nil || len(e.Bytes) > 0 }

func (e Expect) matchesBody(body []byte) bool {
	return bytes.Contains(body, e.Bytes) && (e.Body == nil || e.Body.Match(body))
}

func (e Expect) validate() error {
	err := validateStatuses(e.Status)
	for name := range e.Header {
		err = cmp.Or(err, validateHeaderName(name))
	}
	return err
}

// Rule lays a failed response to a component of the platform. Every condition that is set must hold.
type Rule struct {
	Header      string // must be present and not empty
	HeaderValue *regexp.Regexp
	Status      []int
	Body        *regexp.Regexp

	Component string // the value of Header by default
	// Reason is a fixed reason, used if ReasonField is unset or the body lacks it.
	Reason string
	// ReasonField is a field of a JSON body, or a dotted path to one.
	ReasonField string
}

// Validate reports what Begin would reject, without touching the network.
func (s Stream) Validate() error {
	if err := s.validateLimits(); err != nil {
		return s.named(err)
	}
	_, err := newFlow(s, Options{})
	return err
}

func (s Stream) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stream %q: %w", s.Name, err)
}

// validateSettings checks how a request is numbered, and how its response is awaited and classed.
func (s Stream) validateSettings() error {
	if s.Timeout < 0 {
		return fmt.Errorf("timeout is %v; it must not be negative", s.Timeout)
	}
	if !slices.Contains(protocols, s.Protocol) {
		return fmt.Errorf("there is no protocol %q", s.Protocol)
	}
	if s.Hold < 0 || (s.Hold == 0 && s.Protocol == protocolWebSocket) {
		return fmt.Errorf("hold is %v; a WebSocket needs one above 0, and none may be negative", s.Hold)
	}
	if err := validateHeaderName(s.idHeader()); err != nil {
		return fmt.Errorf("request ID header: %w", err)
	}
	if s.idHeader() == "Host" || slices.Contains(bodyHeaders, s.idHeader()) {
		return fmt.Errorf("header %s cannot carry a request ID", s.idHeader())
	}
	if s.IdentityHeader != "" {
		if err := validateHeaderName(s.IdentityHeader); err != nil {
			return fmt.Errorf("identity header: %w", err)
		}
	}
	if err := s.Expect.validate(); err != nil {
		return fmt.Errorf("expectation: %w", err)
	}
	for i, rule := range s.Attribution {
		if err := rule.validate(); err != nil {
			return fmt.Errorf("attribution rule %d: %w", i+1, err)
		}
	}
	if s.Protocol == protocolTCP {
		return s.validateTCP()
	}
	return nil
}

func (r Rule) validate() error {
	switch {
	case r.Header != "":
		if err := validateHeaderName(r.Header); err != nil {
			return err
		}
	case r.HeaderValue != nil:
		return errors.New("it has a header value but names no header")
	case len(r.Status) == 0 && r.Body == nil:
		return errors.New("it needs a header, a status or a body to match")
	case r.Component == "":
		return errors.New("it needs a component, or a header that names one")
	}
	return validateStatuses(r.Status)
}

func validateHeaderName(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q is not a valid header name", name)
	}
	return nil
}

func validateStatuses(statuses []int) error {
	for _, status := range statuses {
		if status < 100 || status > 999 {
			return fmt.Errorf("%d is not an HTTP status", status)
		}
	}
	return nil
}

func (s Stream) pace() results.Pace { return results.Pace{Rate: s.Rate, Ramp: s.Ramp} }

func (s Stream) timeout() time.Duration { return cmp.Or(s.Timeout, defaultTimeout) }

func (s Stream) idHeader() string {
	return http.CanonicalHeaderKey(cmp.Or(s.RequestIDHeader, defaultIDHeader))
}

func (s Stream) inFlightCap() int {
	if s.MaxInFlight > 0 {
		return s.MaxInFlight
	}
	// The extra second and the 64 cover the burst that follows a pause of the generator.
	return int(math.Min(s.pace().Fastest()*(s.timeout().Seconds()+s.Hold.Seconds()+1)+64, inFlightCeiling))
}
