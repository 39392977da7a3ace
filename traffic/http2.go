package traffic

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http2"
)

// errUnprocessed means that the server said, by GOAWAY or by refusing the stream, that it did nothing with a request.
// Sending that request on another connection is how a GOAWAY is honoured, and is no replay.
var errUnprocessed = fmt.Errorf("the server turned the request away unprocessed: %w", syscall.ECONNREFUSED)

// beginHTTP2 takes the connection as it is, with any TLS already under it. A ClientConn, unlike a Transport, replays nothing.
func (c *connection) beginHTTP2(ctx context.Context, deadline time.Time) (err error) {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return struct{ net.Conn }{c.stream}, nil }
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	// Its reader waits for frames between requests too, so time limits go on the requests.
	if err := c.wire.SetDeadline(time.Time{}); err != nil {
		return err
	}
	c.h2, err = transport.NewClientConn(ctx, "http", "server:80")
	return err
}

func (c *connection) exchangeHTTP2(r *request, seq uint64, kept *bytes.Buffer, keep int64, deadline time.Time) (response, error) {
	if c.used && (c.h2.Err() != nil || c.h2.Available() == 0) {
		return response{}, errIdleClosed
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	limit := time.AfterFunc(time.Until(deadline), func() { cancel(os.ErrDeadlineExceeded) })
	defer limit.Stop()
	request := r.template.Clone(ctx)
	request.Header.Set(r.idHeader, r.id(seq))
	request.Body, _ = r.template.GetBody() // it is in memory
	request.Close = false
	parsed, err := c.h2.RoundTrip(request)
	// Nothing was written. That is no failure of a kept connection, nor of a new one that said GOAWAY and is still open.
	if err != nil && strings.Contains(err.Error(), "client conn not usable") && (c.used || c.h2.Err() == nil) {
		return response{}, errUnprocessed
	} else if err != nil {
		return response{}, ofHTTP2(ctx, err)
	}
	defer parsed.Body.Close()
	answer := response{status: parsed.StatusCode, header: parsed.Header}
	if r.hold > 0 {
		answer.opened = time.Now()
		limit.Reset(r.hold)
	}
	err = answer.readBody(parsed.Body, kept, keep)
	if err != nil && (r.hold == 0 || ctx.Err() == nil) {
		// A request that has been answered was processed, whatever the server says now.
		if err = ofHTTP2(ctx, err); errors.Is(err, errUnprocessed) {
			err = syscall.ECONNRESET
		}
		return answer, err
	}
	maps.Copy(answer.header, parsed.Trailer)
	answer.reusable = !r.template.Close && r.hold == 0
	if r.protocol == GRPC && err == nil {
		return ofGRPC(answer)
	}
	return answer, nil
}

// ofHTTP2 puts the library's errors, most of which it does not export, in the terms of a socket's.
func ofHTTP2(ctx context.Context, err error) error {
	var reset http2.StreamError
	_, isErrno := errors.AsType[syscall.Errno](err)
	switch text := err.Error(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.As(err, &reset) && reset.Code == http2.ErrCodeRefusedStream, strings.Contains(text, "graceful shutdown GOAWAY"):
		return errUnprocessed
	case errors.As(err, &reset):
		return syscall.ECONNRESET
	case isErrno:
		return err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed), strings.Contains(text, "GOAWAY"), strings.Contains(text, "client conn"):
		return io.EOF
	}
	return fmt.Errorf("%w: %w", errMalformed, err)
}

// grpcFrame wraps one message, uncompressed.
func grpcFrame(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

// grpcStatuses gives each gRPC code the HTTP status that google.rpc.Code does, so that one set of rules serves both.
var grpcStatuses = [...]int{200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401}

func ofGRPC(answer response) (response, error) {
	if answer.status/100 != 2 {
		return answer, nil // a proxy's own answer
	}
	code, err := strconv.ParseUint(answer.header.Get("Grpc-Status"), 10, 32)
	if err != nil {
		answer.reusable = false
		return answer, fmt.Errorf("%w: it has no grpc-status", errMalformed)
	}
	if answer.status = http.StatusInternalServerError; code < uint64(len(grpcStatuses)) {
		answer.status = grpcStatuses[code]
	}
	if code != 0 {
		answer.body = fmt.Appendf(nil, "grpc-status %d: %s", code, answer.header.Get("Grpc-Message"))
	}
	return answer, nil
}
