package traffic

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/midflight-dev/midflight/results"
)

// probeReply probes a server that sends reply and closes.
func probeReply(t *testing.T, stream Stream, reply string) results.Sample {
	stream.URL = "http://" + serveRaw(t, func(conn *net.TCPConn) {
		awaitRequest(conn)
		fmt.Fprint(conn, reply)
	}) + "/?token=secret"
	return Probe(t.Context(), stream)
}

func reply(status int, headers, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d X\r\n%sContent-Length: %d\r\n\r\n%s", status, headers, len(body), body)
}

func TestClasses(t *testing.T) {
	re := regexp.MustCompile
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	ruled := Stream{Attribution: []Rule{
		{Header: "x-by", HeaderValue: re("^exec"), Status: []int{500}, ReasonField: "error.code", Reason: "unknown"},
		{Body: re("no route"), Component: "router", Reason: "unrouted"},
		{Header: "X-By", Component: "other"},
	}}
	versioned := Stream{Expect: Expect{Header: map[string]*regexp.Regexp{"x-version": re("^2?$")}}}
	nested := `{"error":{"code":"no route"}}`
	executor := "X-By: executor\r\n"
	endsWell := Stream{Expect: Expect{Body: re("end")}}
	redirected := Stream{Expect: Expect{Status: []int{302}}}
	large := strings.Repeat("a", maxBodyKept-3)
	for name, test := range map[string]struct {
		stream      Stream
		reply, want string // want is class, status, kind, component and reason
	}{
		"any 2xx":            {Stream{}, reply(202, "", "x"), "ok 202"},
		"informational":      {Stream{}, "HTTP/1.1 103 Hints\r\n\r\n" + okResponse, "ok 200"},
		"HEAD":               {Stream{Method: http.MethodHead}, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", "ok 200"},
		"ended by close":     {Stream{}, "HTTP/1.0 200 OK\r\n\r\nbody", "ok 200"},
		"chunked":            {Stream{}, chunked + "2\r\nok\r\n0\r\n\r\n", "ok 200"},
		"no last chunk":      {Stream{}, chunked + "2\r\nok\r\n", "transport 200 truncated"},
		"bad chunk":          {Stream{}, chunked + "zz\r\n", "transport 200 malformed"},
		"cut far in":         {Stream{}, strings.TrimSuffix(reply(200, "", large+large), "a"), "transport 200 truncated"},
		"cut status line":    {Stream{}, "HTTP/1.1 2", "transport 0 eof"},
		"cut header":         {Stream{}, "HTTP/1.1 200 OK\r\nServ", "transport 0 eof"},
		"not HTTP":           {Stream{}, "SSH-2.0\r\n", "transport 0 malformed"},
		"endless header":     {Stream{}, reply(200, "X-Pad: "+large+large+"\r\n", ""), "transport 0 malformed"},
		"expected redirect":  {redirected, reply(302, "Location: /\r\n", ""), "ok 302"},
		"bad location":       {redirected, reply(302, "Location: /100%\r\n", ""), "ok 302"},
		"unexpected 200":     {redirected, okResponse, "unattributed 200 status"},
		"right header":       {versioned, reply(200, "X-Version: 1\r\nX-Version: 2\r\n", ""), "ok 200"},
		"wrong header":       {versioned, reply(200, "X-Version: 1\r\n", ""), "unattributed 200 header"},
		"absent header":      {versioned, okResponse, "unattributed 200 header"},
		"match in first MiB": {endsWell, reply(200, "", large+"end..."), "ok 200"},
		"match beyond it":    {endsWell, reply(200, "", large+"...end"), "unattributed 200 body"},
		"ok before platform": {ruled, reply(200, executor, ""), "ok 200"},
		"transport first":    {ruled, strings.TrimSuffix(reply(500, executor, "ab"), "b"), "transport 500 truncated"},
		"nested reason":      {ruled, reply(500, executor, nested), "platform 500 status executor no route"},
		"numeric reason":     {ruled, reply(500, executor, `{"error.code":7}`), "platform 500 status executor 7"},
		"reason not JSON":    {ruled, reply(500, executor, "oops"), "platform 500 status executor unknown"},
		"rule on body":       {ruled, reply(502, "", "no route"), "platform 502 status router unrouted"},
		"status misses rule": {ruled, reply(502, executor, ""), "platform 502 status other"},
		"value misses rule":  {ruled, reply(500, "X-By: cache\r\n", ""), "platform 500 status other"},
		"no rule":            {ruled, reply(500, "", ""), "unattributed 500 status"},
	} {
		s := probeReply(t, test.stream, test.reply)
		got := strings.TrimSpace(fmt.Sprintln(outcomeOf(s), s.Failure.Component, s.Failure.Reason))
		if got != test.want {
			t.Errorf("%s: got %q, want %q (%s)", name, got, test.want, s.Failure.Detail)
		}
	}
}

func TestDetailIsShortValidAndFreeOfTheQuery(t *testing.T) {
	for _, text := range []string{
		reply(404, "", "Cannot GET /?token=secret"),
		reply(404, "", strings.Repeat("a", maxDetail-10)+"?token=secret"),
		reply(500, "", "\xff"+strings.Repeat("é", 500)),
		"GET /?token=secret HTTP/1.1\r\n",
	} {
		detail := probeReply(t, Stream{}, text).Failure.Detail
		if detail == "" || len(detail) > maxDetail || !utf8.ValidString(detail) || strings.Contains(detail, "token") {
			t.Errorf("detail %q", detail)
		}
	}
}

func TestFailureKeepsTheRightRequestID(t *testing.T) {
	fixed := Stream{Header: http.Header{"X-Request-Id": {"mine"}}}
	if id := probeReply(t, fixed, reply(500, "X-Request-Id: theirs\r\n", "")).Failure.RequestID; id != "theirs" {
		t.Errorf("got %q, want the response's", id)
	}
	if id := probeReply(t, fixed, "").Failure.RequestID; id != "mine" {
		t.Errorf("got %q, want the one sent", id)
	}
}

// These errors cannot be provoked on loopback, so they are built as the net package builds them.
func TestDialErrors(t *testing.T) {
	system := func(errno syscall.Errno) error { return os.NewSyscallError("connect", errno) }
	for _, test := range []struct {
		err  error
		want string
	}{
		{system(syscall.EHOSTUNREACH), "transport unreachable no route to host"},
		{system(syscall.ENOBUFS), "unsent out-of-files-or-ports no buffer space available"},
		{system(syscall.EADDRNOTAVAIL), "unsent out-of-files-or-ports " + syscall.EADDRNOTAVAIL.Error()},
		{os.ErrDeadlineExceeded, "transport timeout timed out"},
		{&net.DNSError{Name: "shop.test", Err: "no such host"}, "transport dns no such host"},
		{
			&net.DNSError{Err: "read udp [::1]:4021->127.0.0.1:53: i/o timeout", IsTimeout: true},
			"transport dns read udp: i/o timeout",
		},
		{
			&net.DNSError{Err: "dial udp 127.0.0.1:53: socket: too many open files"},
			"unsent out-of-files-or-ports too many open files",
		},
	} {
		class, f := classifyError(&net.OpError{Op: "dial", Net: "tcp", Err: test.err}, results.Dialing, "")
		if got := fmt.Sprintf("%s %s %s", class, f.Kind, f.Detail); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestBadStreamsAreRejected(t *testing.T) {
	address := refusingAddress(t)
	for want, spoil := range map[string]func(*Stream){
		"rate is 0":                func(s *Stream) { s.Rate = 0 },
		"rate is NaN":              func(s *Stream) { s.Rate = math.NaN() },
		"rate is -5":               func(s *Stream) { s.Ramp = results.Ramp{From: -5, Over: time.Second} },
		"ramp lasts -1s":           func(s *Stream) { s.Ramp = results.Ramp{From: 5, Over: -time.Second} },
		"connections is -1":        func(s *Stream) { s.Connections = -1 },
		"cap is 99999":             func(s *Stream) { s.MaxInFlight = 99999 },
		"timeout is -1s":           func(s *Stream) { s.Timeout = -time.Second },
		"must start with http":     func(s *Stream) { s.URL = "shop/?secret" },
		"bad URL":                  func(s *Stream) { s.URL = "http://[/?secret" },
		"no host":                  func(s *Stream) { s.URL = "http:///" },
		"query has a space":        func(s *Stream) { s.URL += "/?a secret" },
		"not host:port":            func(s *Stream) { s.Address = "shop" },
		`port "70000"`:             func(s *Stream) { s.Address = "127.0.0.1:70000" },
		"invalid method":           func(s *Stream) { s.Method = "G T" },
		`"a b" is not a valid`:     func(s *Stream) { s.Header = http.Header{"a b": {"c"}} },
		"control character":        func(s *Stream) { s.Header = http.Header{"A": {"secret\r\nB: c"}} },
		"follows from the body":    func(s *Stream) { s.Header = http.Header{"content-length": {"1"}} },
		"not a valid Host":         func(s *Stream) { s.Header = http.Header{"Host": {"a/b"}} },
		"cannot carry a request":   func(s *Stream) { s.RequestIDHeader = "Host" },
		"20 is not an HTTP status": func(s *Stream) { s.Expect.Status = []int{20} },
		"rule 1: it needs a head":  func(s *Stream) { s.Attribution = []Rule{{Component: "a"}} },
		"needs a component":        func(s *Stream) { s.Attribution = []Rule{{Status: []int{502}}} },
	} {
		stream := Stream{Name: "web", URL: "http://" + address, Address: address, Rate: 1}
		spoil(&stream)
		_, err := Begin([]Stream{stream}, Options{For: 1, Sink: func(*results.Sample, Socket) {}})
		for _, err := range []error{err, stream.Validate()} {
			text := fmt.Sprint(err)
			if !strings.Contains(text, want) || !strings.Contains(text, `"web"`) || strings.Contains(text, "secret") {
				t.Errorf("got %q, want %q", text, want)
			}
		}
	}
}
