package scenarios

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"

	"golang.org/x/net/http/httpguts"
)

// Stream is one flow of requests.
type Stream struct {
	Name   string `yaml:"name"`
	Target Target `yaml:"target"`
	// Unrendered says that a controller or a step, and not the chart, makes the Service.
	Unrendered bool              `yaml:"unrendered"`
	Method     string            `yaml:"method"`
	Host       string            `yaml:"host"`
	Headers    map[string]string `yaml:"headers"`
	Body       string            `yaml:"body"`
	BodyFile   string            `yaml:"bodyFile"`
	// Hex is a body that is not text.
	Hex Bytes `yaml:"hex"`
	// Journey is the requests that each of Users takes in turn, in place of Method, the target's path and Body.
	Journey []JourneyStep `yaml:"journey"`
	Users   int           `yaml:"users"`
	// VegetaTargets is a file of requests to send in turn, in place of Method, the target's path and Body.
	VegetaTargets string `yaml:"vegetaTargets"`
	TLS           *TLS   `yaml:"tls"`
	Protocol      string `yaml:"protocol"`
	// Hold is how long a WebSocket, or a response with no end of its own, is listened to.
	Hold time.Duration `yaml:"hold"`

	Rate        Rate          `yaml:"rate"`
	Connections int           `yaml:"connections"`
	Fresh       bool          `yaml:"fresh"`
	Timeout     time.Duration `yaml:"timeout"`

	Expect          Expect  `yaml:"expect"`
	Budget          *Budget `yaml:"budget"`
	IdentityHeader  string  `yaml:"identityHeader"`
	RequestIDHeader string  `yaml:"requestIDHeader"`
}

// TLS makes a stream use HTTPS.
type TLS struct {
	ServerName string `yaml:"serverName"`
	CAFile     string `yaml:"caFile"`
	CertFile   string `yaml:"certFile"`
	KeyFile    string `yaml:"keyFile"`
	Insecure   bool   `yaml:"insecure"`
}

// Expect is what an ok response looks like. With no Status, any 2xx will do.
type Expect struct {
	Status  []Status        `yaml:"status"`
	Headers map[string]Text `yaml:"headers"`
	Body    Text            `yaml:"body"`
	// Hex is bytes that the body must hold.
	Hex Bytes `yaml:"hex"`
}

// Status is an HTTP status code.
type Status int

// Text matches a header or a body. A plain string stands for Contains.
type Text struct {
	Contains *string        `yaml:"contains"`
	Equals   *string        `yaml:"equals"`
	Matches  *regexp.Regexp `yaml:"matches"`
}

func (l *Leg) completeStream(s *Stream, path string) error {
	if s.Protocol == "websocket" {
		s.Hold = cmp.Or(s.Hold, defaultHold)
	}
	if s.Protocol == "grpc" {
		s.Method = cmp.Or(s.Method, http.MethodPost)
	}
	if s.Protocol == results.ProtocolTCP && s.Body+s.BodyFile+string(s.Hex) == "" {
		s.Fresh = true
	}
	s.completeJourney()
	if s.Rate.Over > 0 && s.Rate.From == 0 {
		return l.Errorf(path+".rate.over", "a ramp needs from, the rate at which it starts")
	}
	s.Name = cmp.Or(s.Name, s.Target.Service)
	s.Method = strings.ToUpper(cmp.Or(s.Method, http.MethodGet))
	s.Rate.To = cmp.Or(s.Rate.To, l.Rate)
	s.Timeout = cmp.Or(s.Timeout, DefaultTimeout)
	budget := *cmp.Or(s.Budget, &l.Budget)
	budget.StallOver = cmp.Or(budget.StallOver, DefaultStallOver)
	s.Budget = &budget
	if err := l.completeConnections(s, path+".connections"); err != nil {
		return err
	}
	return l.completeStreamFiles(s, path)
}

func (l *Leg) completeConnections(s *Stream, path string) error {
	_, written := l.source.lines[path]
	s.Fresh = s.Fresh || s.Hold > 0
	switch {
	case s.Hold > 0 && s.Connections > 0:
		return l.Errorf(path, "each request that is held has a connection of its own, so the stream takes no connections")
	case s.Fresh && s.Connections > 0:
		return l.Errorf(path, "a fresh stream dials for each request, so it takes no connections")
	case s.Fresh:
		return nil
	case written && s.Connections == 0:
		return l.Errorf(path, "connections must be 1 or more; to dial for each request, write fresh: true")
	}
	s.Connections = cmp.Or(s.Connections, DefaultConnections)
	return nil
}

func (l *Leg) completeStreamFiles(s *Stream, path string) error {
	s.VegetaTargets = within(l.dir, s.VegetaTargets)
	if s.TLS != nil {
		for _, file := range []*string{&s.TLS.CAFile, &s.TLS.CertFile, &s.TLS.KeyFile} {
			*file = within(l.dir, *file)
		}
	}
	if s.BodyFile == "" {
		return nil
	}
	if s.Body != "" {
		return l.Errorf(path+".bodyFile", "a stream takes body or bodyFile, not both")
	}
	body, err := readFile(within(l.dir, s.BodyFile))
	if err != nil {
		return l.Errorf(path+".bodyFile", "%w", err)
	}
	s.Body = string(body)
	return nil
}

func (c *checker) streams() {
	names := map[string]bool{}
	for i, s := range c.leg.Streams {
		path, pace := fmt.Sprintf("streams[%d]", i), s.Rate.Pace()
		c.require(s.Target.Service != "", path, "a stream needs a target, such as web:80/")
		c.require(!names[s.Name], path+".name", "there are two streams named %q; give each its own name", s.Name)
		names[s.Name] = true
		c.require(pace.Fastest() <= HighestRate, path+".rate", "the rate is over the limit of %d a second", HighestRate)
		c.require(pace.Count(c.leg.Timing.Baseline) >= 1, path+".rate",
			"at this rate the baseline would hold no request; raise it, or timing.baseline")
		c.require(s.Connections <= MostConnections, path+".connections",
			"the connections are over the limit of %d", MostConnections)
		c.request(path, s)
	}
}

func (c *checker) request(path string, s Stream) {
	c.oneOf(path+".protocol", cmp.Or(s.Protocol, "http1"), "http1", "http2", "grpc", "websocket",
		results.ProtocolTCP)
	c.require(s.Hex == "" || s.Body == "", path+".hex", "a stream takes a body or hex, not both")
	c.journey(path, s)
	c.require(s.VegetaTargets == "" || s.Body == "", path+".vegetaTargets", "vegeta's targets bring their own bodies")
	c.require(httpguts.ValidHeaderFieldName(s.Method), path+".method", "%q is not an HTTP method", s.Method)
	c.require(httpguts.ValidHostHeader(s.Host), path+".host", "%q is not a host", s.Host)
	for name, value := range s.Headers {
		c.headerName(path+".headers."+name, name)
		c.require(httpguts.ValidHeaderFieldValue(value), path+".headers."+name,
			"the value of header %s has a line break or a control character", name)
	}
	c.headerName(path+".identityHeader", s.IdentityHeader)
	c.headerName(path+".requestIDHeader", s.RequestIDHeader)
	c.text(path+".expect.body", s.Expect.Body)
	for name, text := range s.Expect.Headers {
		c.headerName(path+".expect.headers."+name, name)
		c.text(path+".expect.headers."+name, text)
	}
	if s.TLS != nil {
		c.require((s.TLS.CertFile == "") == (s.TLS.KeyFile == ""), path+".tls", "certFile and keyFile go together")
	}
}
