package traffic

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/results"
)

// mostConnectionsTried is how many connections in a row may turn a request away unprocessed.
const mostConnectionsTried = 3

// client sends one stream's requests and says how each ended.
type client struct {
	targets    []vegeta.Target
	protocol   string
	dialer     dialer
	tls        *tls.Config // nil for plain HTTP
	pool       *pool       // nil if each request dials
	holder     *holder     // nil unless responses are held
	classifier classifier
	timeout    time.Duration
	start      time.Time

	identityHeader, idHeader string
	// idPrefix is the random half of each request's ID. The other half is the request's number.
	idPrefix [8]byte
	dials    atomic.Uint64
}

// attempt is one request on its way to becoming a sample.
type attempt struct {
	request  *http.Request
	sample   results.Sample
	deadline time.Time
	buffers  *buffers
	// keep is how many bytes of the response's body are needed.
	keep int64
	// hold is nil unless the response is to be held.
	hold *hold

	conn     *connection // nil if the dial failed
	socket   Socket
	stage    results.Stage
	response response
	err      error
	// returned is the response as vegeta gets it. Keeping it here saves an allocation.
	returned http.Response
}

// buffers are what one request needs while it is under way. They are also its response's Body, whose Close frees them.
type buffers struct {
	request, body bytes.Buffer
	bytes.Reader
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func (b *buffers) Close() error {
	spareBuffers.Put(b)
	return nil
}

func newClient(stream Stream, start time.Time, tracePorts bool) (*client, error) {
	base, err := parseURL(stream.URL)
	err = cmp.Or(stream.validateSettings(), err)
	if err != nil {
		return nil, err
	}
	c := &client{
		protocol: stream.Protocol, dialer: dialer{tracePorts: tracePorts}, timeout: stream.timeout(), start: start,
		identityHeader: http.CanonicalHeaderKey(stream.IdentityHeader), idHeader: stream.idHeader(),
	}
	_, _ = rand.Read(c.idPrefix[:]) // never fails
	c.dialer.address, err = stream.dialAddress(base)
	if err != nil {
		return nil, err
	}
	c.targets, err = stream.targets(base)
	if err != nil {
		return nil, err
	}
	c.classifier = newClassifier(stream, c.targets)
	if stream.Connections > 0 {
		c.pool = newPool(stream.Connections, c.timeout)
	}
	if stream.Hold > 0 {
		c.holder = &holder{length: stream.Hold, timeout: c.timeout}
		c.dialer.keepAlive = c.holder.keepAlive()
	}
	if base.Scheme == "https" {
		err = c.useTLS(stream.TLS, base.Hostname())
	}
	return c, err
}

func (c *client) useTLS(settings *TLS, host string) (err error) {
	c.tls, err = settings.Config()
	if err != nil {
		return err
	}
	c.tls.ServerName, c.tls.NextProtos = cmp.Or(c.tls.ServerName, host), []string{"http/1.1"}
	if c.speaksHTTP2() {
		c.tls.NextProtos = []string{"h2"}
	} else if c.protocol == protocolTCP {
		c.tls.NextProtos = nil
	}
	return nil
}

func (c *client) speaksHTTP2() bool { return c.protocol == protocolHTTP2 || c.protocol == protocolGRPC }

// close must follow the end of every request.
func (c *client) close() {
	if c.pool != nil {
		c.pool.close()
	}
}

// send carries out a request whose sample has its Seq, Due and Lag. The response's body is the part that was kept.
// Kept connections stay tied to ctx, so it must be the same in every call.
func (c *client) send(ctx context.Context, a *attempt) (*http.Response, error) {
	takenUp := c.start.Add(a.sample.Due + a.sample.Lag)
	a.deadline, a.keep, a.buffers = takenUp.Add(c.timeout), c.classifier.bodyNeeded, spareBuffers.Get().(*buffers)
	c.prepare(a)
	var leased lease
	if c.pool != nil {
		leased = c.pool.acquire()
		a.conn = leased.conn
	}
	if leased.waited {
		a.sample.Queued = time.Since(takenUp)
	}
	c.try(ctx, a)
	if a.response.ended.IsZero() {
		a.response.ended = time.Now()
	}
	if a.err != nil && ctx.Err() != nil {
		a.err = errAbandoned
	}
	leased.conn = c.releaseConnection(a)
	if c.pool != nil {
		c.pool.release(leased)
	}
	if a.err != nil {
		a.buffers.Close()
		return nil, a.err
	}
	a.buffers.Reset(a.response.body)
	a.returned = http.Response{StatusCode: a.response.status, Header: a.response.header, Body: a.buffers}
	return &a.returned, nil
}

// prepare adds what the target does not say.
func (c *client) prepare(a *attempt) {
	header := a.request.Header
	if c.holder != nil {
		a.hold = c.holder.holdFor(a.request)
	}
	if header.Get(c.idHeader) == "" && c.protocol != protocolTCP {
		var id [16]byte
		copy(id[:], c.idPrefix[:])
		binary.BigEndian.PutUint64(id[len(c.idPrefix):], a.sample.Seq)
		header[c.idHeader] = []string{hex.EncodeToString(id[:])}
	}
	// A server that is told to close may end a body by closing, and a held one that was cut would then look whole.
	fresh := c.pool == nil && c.holder == nil
	a.request.Close = fresh || asksToClose(header)
}

// try sends the request on the attempt's connection. It dials another if that is missing, was closed while idle,
// or said that it would not process the request.
func (c *client) try(ctx context.Context, a *attempt) {
	for tried := 1; ; tried++ {
		if a.conn == nil {
			a.response, a.err = response{}, c.connect(ctx, a)
			if a.err != nil {
				return
			}
		}
		c.exchange(a)
		turnedAway := errors.Is(a.err, errIdleClosed) || errors.Is(a.err, errUnprocessed)
		if !turnedAway || tried == mostConnectionsTried {
			return
		}
		a.conn.abort()
		a.conn = nil
	}
}

func (c *client) connect(ctx context.Context, a *attempt) error {
	dialed := time.Since(c.start)
	a.sample.Conn, a.stage = c.dials.Add(1), results.Dialing
	tcp, socket, err := c.dialer.dial(ctx, a.deadline)
	a.socket = socket
	a.socket.Dialed = dialed
	if err != nil {
		return err
	}
	a.conn, err = newConnection(ctx, tcp)
	if err != nil {
		return err
	}
	a.conn.number, a.conn.socket, a.stage = a.sample.Conn, a.socket, results.Handshake
	if c.tls != nil {
		err = a.conn.handshake(c.tls, a.deadline)
	}
	if err == nil && c.speaksHTTP2() {
		err = a.conn.beginHTTP2(ctx, a.deadline)
	}
	return err
}

func (c *client) exchange(a *attempt) {
	a.sample.Conn, a.socket, a.stage = a.conn.number, a.conn.socket, results.Awaiting
	if a.request.GetBody != nil {
		a.request.Body, _ = a.request.GetBody() // it is in memory
	}
	switch {
	case c.speaksHTTP2():
		a.response, a.err = a.conn.exchangeHTTP2(a, c.protocol == protocolGRPC)
	case c.protocol == protocolWebSocket:
		a.response, a.err = a.conn.exchangeWebSocket(a)
	case c.protocol == protocolTCP:
		a.response, a.err = a.conn.exchangeTCP(a, c.classifier.expect)
	default:
		a.response, a.err = a.conn.exchangeHTTP1(a)
	}
	if a.response.status != 0 {
		a.stage = results.Reading
	}
}

// releaseConnection notes the attempt's connection in its sample. It returns the connection if that can be used again,
// and closes it if not.
func (c *client) releaseConnection(a *attempt) *connection {
	conn := a.conn
	if conn == nil {
		return nil
	}
	if values := a.response.header[c.identityHeader]; len(values) > 0 && values[0] != "" && values[0] != conn.identity {
		conn.identity = clip(values[0])
	}
	a.sample.Identity, a.sample.Reused = conn.identity, conn.used
	conn.used = true
	switch {
	case a.response.reusable:
		return conn
	case a.err != nil || hasLargeBody(a.request): // the socket's buffer may be full
		conn.abort()
	default:
		conn.close()
	}
	return nil
}

// classify completes the sample of a request that was sent. The result holds its response, if that was complete.
func (c *client) classify(a *attempt, result *vegeta.Result) { c.classifyBy(&c.classifier, a, result) }

func (c *client) classifyBy(classifier *classifier, a *attempt, result *vegeta.Result) {
	sample, query := &a.sample, a.request.URL.RawQuery
	sample.Status, sample.Latency = a.response.status, a.response.ended.Sub(c.start)-sample.Due
	if a.err != nil {
		sample.Class, sample.Failure = classifyError(a.err, a.stage, query)
	} else {
		sample.Class, sample.Failure = classifier.classify(result, a.response.partial, query)
	}
	switch {
	case sample.Class != results.OK:
		sample.Failure.RequestID = c.requestID(a)
	case !a.response.opened.IsZero():
		sample.Status = cmp.Or(a.response.closeCode, sample.Status)
		sample.Latency = a.response.opened.Sub(c.start) - sample.Due
	}
}

func (c *client) requestID(a *attempt) string {
	return clip(cmp.Or(a.response.header.Get(c.idHeader), a.request.Header.Get(c.idHeader)))
}
