package traffic

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const maxHeaderBytes = 1 << 20

var (
	// errIdleClosed means that a kept connection was dead before any byte of the request was written.
	errIdleClosed     = errors.New("closed while idle")
	errMalformed      = errors.New("bad response")
	errHeaderTooLarge = fmt.Errorf("%w: its header or trailer is over 1 MiB", errMalformed)

	readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
)

// connection carries one request at a time, in any of the protocols.
type connection struct {
	wire    *wire
	stream  net.Conn // wire, or TLS over it
	reader  *bufio.Reader
	unwatch func() bool      // stops the context from closing it
	h2      *http.ClientConn // set if it speaks HTTP/2 instead

	readBudget int64 // how many more bytes may be read
	readErr    error // why the connection failed during this request, if it did

	number    uint64
	socket    Socket
	used      bool
	identity  string
	idleSince time.Time
}

// response is as much of a response as arrived.
type response struct {
	status int // 0 if the header is incomplete
	header http.Header
	// body is still encoded, and partial says that more of it may have followed.
	body    []byte
	partial bool
	ended   time.Time
	// opened is when a response that was held began.
	opened time.Time
	// closeCode is set for a WebSocket that the server closed politely.
	closeCode int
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

// isIdle reports whether the server has neither closed an idle connection nor sent anything on it.
// It asks the kernel, through TLS and every buffer, so the answer does not depend on whether
// some watching goroutine has had its turn.
func (c *connection) isIdle() bool {
	c.wire.polling = true
	_, err := c.reader.Peek(1)
	c.wire.polling = false
	c.readErr = nil
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// dialItself hands the connection to a library that wants to dial. The wrapper hides any TLS from it.
func (c *connection) dialItself(context.Context, string, string) (net.Conn, error) {
	return struct{ net.Conn }{c.stream}, nil
}
