package traffic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// client sends one stream's requests and says how each ended.
type client struct {
	requests       []*request // sent in turn
	classifier     classifier
	pool           *pool // nil if each request dials
	identityHeader string
	timeout        time.Duration
	start          time.Time
	tracePorts     bool
	dials          atomic.Uint64
}

// buffers are what one request needs while it is under way.
type buffers struct {
	request []byte
	body    bytes.Buffer
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func newClient(stream Stream, start time.Time, tracePorts bool) (*client, error) {
	if err := stream.validateResponse(); err != nil {
		return nil, stream.named(err)
	}
	requests, err := stream.requests()
	if err != nil {
		return nil, stream.named(err)
	}
	if stream.Protocol == WebSocket && len(stream.Expect.Status) == 0 {
		stream.Expect.Status = []int{http.StatusSwitchingProtocols}
	}
	c := &client{
		requests:       requests,
		classifier:     newClassifier(stream, slices.MaxFunc(requests, func(a, b *request) int { return len(a.query()) - len(b.query()) }).query()),
		identityHeader: http.CanonicalHeaderKey(stream.IdentityHeader),
		timeout:        stream.timeout(),
		start:          start,
		tracePorts:     tracePorts,
	}
	if stream.Connections > 0 {
		c.pool = newPool(stream.Connections, c.timeout)
	}
	return c, nil
}

// Probe sends one request on a fresh connection and classes it as a load would. The sample is due at 0.
// It is unsent and abandoned if ctx ends first, or if the stream is invalid; the detail says which.
func Probe(ctx context.Context, stream Stream) results.Sample {
	var sample results.Sample
	stream.Connections = 0
	c, err := newClient(stream.First(), time.Now(), false)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		markUnsent(&sample, results.Abandoned, err.Error())
		return sample
	}
	// The dialer would take the caller's deadline for its own, and report it as the target's timeout.
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	c.send(detached, &sample)
	return sample
}

// send carries out a request whose Seq, Due and Lag are set, and fills in the rest of its sample.
// Kept connections stay tied to ctx, so it must be the same in every call.
func (c *client) send(ctx context.Context, sample *results.Sample) Socket {
	takenUp := c.start.Add(sample.Due + sample.Lag)
	var held lease
	if c.pool != nil {
		if held = c.pool.acquire(); held.waited {
			sample.Queued = time.Since(takenUp)
		}
	}
	buffers := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(buffers)
	a := attempt{request: c.requests[sample.Seq%uint64(len(c.requests))], seq: sample.Seq, conn: held.conn}
	c.try(ctx, &a, buffers, takenUp.Add(c.timeout))
	if a.response.ended.IsZero() {
		a.response.ended = time.Now()
	}
	abandoned := a.err != nil && ctx.Err() != nil

	if held.conn = c.finish(&a, sample); c.pool != nil {
		c.pool.release(held)
	}
	classifier := c.classifier
	classifier.query = a.request.query()
	switch {
	case abandoned:
		markUnsent(sample, results.Abandoned, abandonedDetail)
		sample.Failure.Stage = a.stage
	case a.err != nil:
		sample.Class, sample.Failure = classifier.ofError(a.err, a.stage)
	default:
		sample.Class, sample.Failure = classifier.ofResponse(a.response)
	}
	if sample.Class != results.OK {
		sample.Failure.RequestID = clip(cmp.Or(a.response.header.Get(a.request.idHeader), a.request.id(sample.Seq)))
	} else if !a.response.opened.IsZero() {
		sample.Latency, sample.Status = a.response.opened.Sub(c.start)-sample.Due, cmp.Or(a.response.closedBy, sample.Status)
	}
	return a.socket
}

// attempt is how far a request got, and on which connection.
type attempt struct {
	request  *request
	seq      uint64
	conn     *connection // nil if the dial failed
	number   uint64
	socket   Socket
	stage    results.Stage
	response response
	err      error
}

// mostTurnedAway is how many connections in a row may tell a request to go elsewhere.
const mostTurnedAway = 3

// try sends the request on the attempt's connection, or on a new one if that is missing, was closed while idle,
// or said that it would not process the request.
func (c *client) try(ctx context.Context, a *attempt, buffers *buffers, deadline time.Time) {
	for tries := 1; ; tries++ {
		if a.conn == nil {
			if c.connect(ctx, a, deadline); a.err != nil {
				return
			}
		}
		c.exchange(a, buffers, deadline)
		if (!errors.Is(a.err, errIdleClosed) && !errors.Is(a.err, errUnprocessed)) || tries == mostTurnedAway {
			return
		}
		a.conn.abort()
		a.conn = nil
	}
}

func (c *client) connect(ctx context.Context, a *attempt, deadline time.Time) {
	dialed := time.Since(c.start)
	*a = attempt{request: a.request, seq: a.seq, number: c.dials.Add(1), stage: results.Dialing}
	tcp, socket, err := dial(ctx, a.request.address, deadline, c.tracePorts)
	socket.Dialed = dialed
	a.socket, a.err = socket, err
	if err != nil {
		return
	}
	if a.conn, a.err = newConnection(ctx, tcp); a.err != nil {
		return
	}
	a.conn.number, a.conn.socket = a.number, a.socket
	if a.request.tls != nil {
		a.stage, a.err = results.Handshake, a.conn.handshake(a.request.tls, deadline)
	}
	if a.err == nil && a.request.isHTTP2() {
		a.stage, a.err = results.Handshake, a.conn.beginHTTP2(ctx, deadline)
	}
}

func (c *client) exchange(a *attempt, buffers *buffers, deadline time.Time) {
	a.number, a.socket, a.stage = a.conn.number, a.conn.socket, results.Awaiting
	switch keep := c.classifier.bodyNeeded; {
	case a.request.isHTTP2():
		a.response, a.err = a.conn.exchangeHTTP2(a.request, a.seq, &buffers.body, keep, deadline)
	case a.request.protocol == WebSocket:
		a.response, a.err = a.conn.holdSocket(a.request, a.seq, &buffers.body, keep, deadline)
	default:
		buffers.request = a.request.appendFirst(buffers.request[:0], a.seq)
		a.response, a.err = a.conn.exchange(a.request, buffers, keep, deadline)
	}
	if a.response.status != 0 {
		a.stage = results.Reading
	}
}

// finish records the attempt's facts. It returns the connection if that can be used again, and closes it if not.
func (c *client) finish(a *attempt, sample *results.Sample) *connection {
	sample.Latency = a.response.ended.Sub(c.start) - sample.Due
	sample.Status, sample.Conn = a.response.status, a.number
	conn := a.conn
	if conn == nil {
		return nil
	}
	if values := a.response.header[c.identityHeader]; len(values) > 0 && values[0] != "" && values[0] != conn.identity {
		conn.identity = clip(values[0])
	}
	sample.Identity, sample.Reused = conn.identity, conn.used
	conn.used = true
	switch {
	case a.response.reusable:
		return conn
	case a.err != nil || len(a.request.rest) > 0: // a large body may have left the socket's buffer full
		conn.abort()
	default:
		conn.close()
	}
	return nil
}
