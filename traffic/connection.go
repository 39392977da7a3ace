package traffic

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"os"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 1 << 20
	// writeGrace is how long the rest of a request may take to go out once its response is complete.
	writeGrace = 50 * time.Millisecond
)

var (
	// errIdleClosed means that a kept connection was dead before any byte of the request was written.
	errIdleClosed     = errors.New("closed while idle")
	errMalformed      = errors.New("bad response")
	errHeaderTooLarge = fmt.Errorf("%w: its header or trailer is over 1 MiB", errMalformed)

	readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
)

// connection speaks HTTP/1.1, one request at a time, on the caller's goroutine.
// net/http's Transport will not do: it replays requests that die on a reused connection.
type connection struct {
	wire    *wire
	stream  net.Conn // wire, or TLS over it
	reader  *bufio.Reader
	unwatch func() bool
	h2      *http.ClientConn // set if it speaks HTTP/2 instead

	readBudget int64 // how many more bytes may be read
	readErr    error // why the connection gave out during this request, if it did

	number    uint64
	socket    Socket
	used      bool
	identity  string
	idleSince time.Time
}

// response is as much of one as arrived.
type response struct {
	status int // 0 if the header is incomplete
	header http.Header
	// body is still encoded, and partial says that more of it may have followed.
	body    []byte
	partial bool
	ended   time.Time
	// opened is when a response that was held began, and closedBy the code of a WebSocket that the server closed politely.
	opened   time.Time
	closedBy int
	// reusable says that the connection can carry another request.
	reusable bool
}

// newConnection takes over tcp, and cuts it when ctx ends.
func newConnection(ctx context.Context, tcp *net.TCPConn) (*connection, error) {
	w, err := newWire(tcp)
	if err != nil {
		tcp.Close()
		return nil, err
	}
	c := &connection{wire: w, stream: w, reader: readers.Get().(*bufio.Reader)}
	c.reader.Reset(c)
	c.unwatch = context.AfterFunc(ctx, func() { tcp.Close() })
	return c, nil
}

func (c *connection) handshake(config *tls.Config, deadline time.Time) error {
	if err := c.wire.SetDeadline(deadline); err != nil {
		return err
	}
	secured := tls.Client(c.wire, config)
	c.stream = secured
	return secured.Handshake()
}

// close ends the connection politely, which with TLS takes a write.
func (c *connection) close() {
	c.stream.Close()
	c.abort()
}

// abort ends a connection that may no longer take writes.
func (c *connection) abort() {
	c.wire.Close()
	if c.h2 != nil {
		c.h2.Close()
	}
	c.unwatch()
	c.reader.Reset(nil)
	readers.Put(c.reader)
	c.reader = nil
}

// Read feeds the buffered reader. It notes the connection's own errors, which the HTTP parser
// would report as bad syntax when they cut a line short.
func (c *connection) Read(p []byte) (int, error) {
	if c.readBudget <= 0 {
		c.readErr = errHeaderTooLarge
		return 0, c.readErr
	}
	n, err := c.stream.Read(p)
	c.readBudget -= int64(n)
	if err != nil && c.readErr == nil {
		c.readErr = err
	}
	return n, err
}

// quiet reports whether the server has neither closed an idle connection nor sent anything on it.
// It asks the kernel, through TLS and every buffer, so the answer does not depend on whether
// some watching goroutine has had its turn.
func (c *connection) quiet() bool {
	c.wire.polling = true
	_, err := c.reader.Peek(1)
	c.wire.polling = false
	c.readErr = nil
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// exchange sends a request, once, and reads its response to the end.
// The first keep bytes of the body are held in buffers.
func (c *connection) exchange(r *request, buffers *buffers, keep int64, deadline time.Time) (response, error) {
	if err := c.wire.SetDeadline(deadline); err != nil {
		return response{}, err
	}
	c.readBudget = maxHeaderBytes
	before := c.wire.written
	// Nothing may come between this look and the write: a close in the gap counts as a failure.
	if c.used && !c.quiet() {
		return response{}, errIdleClosed
	}
	_, writeErr := c.stream.Write(buffers.request)
	if c.used && c.wire.written == before && isReset(writeErr) {
		return response{}, errIdleClosed
	}

	// A server may answer before it has read a large body, so the rest is written while reading.
	var restWritten chan error
	if writeErr == nil && len(r.rest) > 0 {
		restWritten = make(chan error, 1)
		go func(done chan<- error) {
			_, err := c.stream.Write(r.rest)
			done <- err
		}(restWritten)
	}
	// Even after a failed write there may be a complete response, such as a 413.
	answer, err := c.readResponse(r, &buffers.body, keep)
	answer.ended = time.Now()
	if restWritten != nil {
		_ = c.wire.SetWriteDeadline(answer.ended.Add(writeGrace)) // fails only if closed, which ends the write too
		writeErr = <-restWritten
	}
	if writeErr != nil {
		answer.reusable = false
		// The kernel reports a reset only once. If the write got it, the read sees a plain end.
		if errors.Is(err, io.EOF) && isReset(writeErr) {
			err = writeErr
		}
	}
	return answer, err
}

func (c *connection) readResponse(r *request, body *bytes.Buffer, keep int64) (response, error) {
	template := r.template
	for {
		parsed, err := http.ReadResponse(c.reader, template) //nolint:bodyclose // closing would only read on
		if err != nil {
			return response{}, c.cause(err)
		}
		switched := parsed.StatusCode == http.StatusSwitchingProtocols
		if parsed.StatusCode < 100 {
			return response{}, fmt.Errorf("%w: status %03d", errMalformed, parsed.StatusCode)
		}
		if parsed.StatusCode < 200 && !switched {
			continue
		}
		c.readBudget = math.MaxInt64
		answer := response{status: parsed.StatusCode, header: parsed.Header}
		if r.hold > 0 {
			answer.opened = time.Now()
			_ = c.wire.SetReadDeadline(answer.opened.Add(r.hold)) // fails only if closed, which the read reports
		}
		if parsed.TransferEncoding != nil && parsed.Body != http.NoBody {
			err = c.readChunks(&answer, body, keep)
		} else {
			err = answer.readBody(parsed.Body, body, keep)
		}
		if r.hold > 0 && errors.Is(c.readErr, os.ErrDeadlineExceeded) {
			return answer, nil
		} else if err != nil {
			return answer, c.cause(err)
		}
		if r.hold > 0 && errors.Is(c.readErr, io.EOF) && parsed.ContentLength < 0 && parsed.TransferEncoding == nil {
			return answer, c.readErr
		}
		answer.reusable = r.hold == 0 && !parsed.Close && !template.Close && !switched && c.readErr == nil
		return answer, nil
	}
}

// readChunks reads a chunked body and its trailer. net/http refuses a trailer that is larger than the reader's buffer.
func (c *connection) readChunks(answer *response, body *bytes.Buffer, keep int64) error {
	if err := answer.readBody(httputil.NewChunkedReader(c.reader), body, keep); err != nil {
		return err
	}
	c.readBudget = maxHeaderBytes
	_, err := textproto.NewReader(c.reader).ReadMIMEHeader()
	return err
}

// cause tells a connection that gave out from a server that does not speak HTTP.
func (c *connection) cause(parseErr error) error {
	if c.readErr != nil {
		return c.readErr
	}
	return fmt.Errorf("%w: %w", errMalformed, parseErr)
}
