package traffic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// client sends one stream's requests and says how each ended.
type client struct {
	request        *request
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
	r, err := newRequest(stream)
	if err != nil {
		return nil, stream.named(err)
	}
	c := &client{
		request:        r,
		classifier:     newClassifier(stream, r.template.URL.RawQuery),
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
	c, err := newClient(stream, time.Now(), false)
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
	buffers.request = c.request.appendFirst(buffers.request[:0], sample.Seq)

	a := attempt{conn: held.conn}
	c.try(ctx, &a, buffers, takenUp.Add(c.timeout))
	if a.response.ended.IsZero() {
		a.response.ended = time.Now()
	}
	abandoned := a.err != nil && ctx.Err() != nil

	if held.conn = c.finish(&a, sample); c.pool != nil {
		c.pool.release(held)
	}
	switch {
	case abandoned:
		markUnsent(sample, results.Abandoned, abandonedDetail)
		sample.Failure.Stage = a.stage
	case a.err != nil:
		sample.Class, sample.Failure = c.classifier.ofError(a.err, a.stage)
	default:
		sample.Class, sample.Failure = c.classifier.ofResponse(a.response)
	}
	if sample.Class != results.OK {
		sample.Failure.RequestID = clip(cmp.Or(a.response.header.Get(c.request.idHeader), c.request.id(sample.Seq)))
	}
	return a.socket
}

// attempt is how far a request got, and on which connection.
type attempt struct {
	conn     *connection // nil if the dial failed
	number   uint64
	socket   Socket
	stage    results.Stage
	response response
	err      error
}

// try sends the request on the attempt's connection, or on a new one if that is missing or was closed while idle.
func (c *client) try(ctx context.Context, a *attempt, buffers *buffers, deadline time.Time) {
	if a.conn != nil {
		c.exchange(a, buffers, deadline)
		if !errors.Is(a.err, errIdleClosed) {
			return
		}
		a.conn.abort()
	}
	if c.connect(ctx, a, deadline); a.err == nil {
		c.exchange(a, buffers, deadline)
	}
}

func (c *client) connect(ctx context.Context, a *attempt, deadline time.Time) {
	*a = attempt{number: c.dials.Add(1), socket: Socket{Dialed: time.Since(c.start)}, stage: results.Dialing}
	tcp, port, err := dial(ctx, c.request.address, deadline, c.tracePorts)
	if a.socket.Port, a.err = port, err; err != nil {
		return
	}
	if a.conn, a.err = newConnection(ctx, tcp); a.err != nil {
		return
	}
	a.conn.number, a.conn.socket = a.number, a.socket
	if c.request.tls != nil {
		a.stage, a.err = results.Handshake, a.conn.handshake(c.request.tls, deadline)
	}
}

func (c *client) exchange(a *attempt, buffers *buffers, deadline time.Time) {
	a.number, a.socket, a.stage = a.conn.number, a.conn.socket, results.Awaiting
	a.response, a.err = a.conn.exchange(c.request, buffers, c.classifier.bodyNeeded, deadline)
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
	case a.err != nil || len(c.request.rest) > 0: // a large body may have left the socket's buffer full
		conn.abort()
	default:
		conn.close()
	}
	return nil
}
