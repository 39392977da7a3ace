package traffic

import (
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

// beginHTTP2 takes the connection with any TLS already under it. A ClientConn, unlike a Transport, replays nothing.
func (c *connection) beginHTTP2(ctx context.Context, deadline time.Time) (err error) {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true, DialContext: c.dialItself}
	transport.Protocols.SetUnencryptedHTTP2(true)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	// Its reader waits for frames between requests too, so time limits go on the requests.
	if err := c.wire.SetDeadline(time.Time{}); err != nil {
		return err
	}
	c.h2, err = transport.NewClientConn(ctx, "http", "server:80")
	return err
}

func (c *connection) exchangeHTTP2(a *attempt, isGRPC bool) (response, error) {
	if c.used && (c.h2.Err() != nil || c.h2.Available() == 0) {
		return response{}, errIdleClosed
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	expire := func() { cancel(os.ErrDeadlineExceeded) }
	limit := time.AfterFunc(time.Until(a.deadline), expire)
	defer limit.Stop()
	head, err := c.roundTripHTTP2(ctx, a.request)
	if err != nil {
		return response{}, err
	}
	defer head.Body.Close()

	answer := response{status: head.StatusCode, header: head.Header}
	read := func(body io.Reader) error { return http2BodyError(ctx, answer.readBody(body, &a.buffers.body, a.keep)) }
	lasted := false
	if a.hold == nil {
		err = read(head.Body)
	} else {
		limit.Stop()
		answer.opened = time.Now()
		lasted, err = a.hold.listen(head.Body, read, expire)
	}
	if lasted || err != nil {
		return answer, err
	}
	maps.Copy(answer.header, head.Trailer)
	answer.reusable = !a.request.Close && a.hold == nil
	if isGRPC {
		return withGRPCStatus(answer)
	}
	return answer, nil
}

func (c *connection) roundTripHTTP2(ctx context.Context, request *http.Request) (*http.Response, error) {
	request = request.WithContext(ctx)
	request.Close = false
	head, err := c.h2.RoundTrip(request)
	switch {
	case err == nil && (head.StatusCode < 100 || head.StatusCode > 999):
		head.Body.Close()
		return nil, fmt.Errorf("%w: status %03d", errMalformed, head.StatusCode)
	case err == nil:
		return head, nil
	case strings.Contains(err.Error(), "client conn not usable") && (c.used || c.h2.Err() == nil):
		// Nothing was written. That is no failure of a kept connection, nor of a new one that only said GOAWAY.
		return nil, errUnprocessed
	}
	return nil, http2Error(ctx, err)
}

// http2BodyError never gives errUnprocessed: a request that was answered was processed, whatever the server says now.
func http2BodyError(ctx context.Context, err error) error {
	if err != nil {
		err = http2Error(ctx, err)
	}
	if errors.Is(err, errUnprocessed) {
		return syscall.ECONNRESET
	}
	return err
}

// http2Error puts the library's errors in the terms of a socket's. Most are not exported, so their text must do.
func http2Error(ctx context.Context, err error) error {
	var reset http2.StreamError
	isStreamReset := errors.As(err, &reset)
	_, isErrno := errors.AsType[syscall.Errno](err)
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isStreamReset && reset.Code == http2.ErrCodeRefusedStream, says("graceful shutdown GOAWAY"):
		return errUnprocessed
	case isStreamReset:
		return syscall.ECONNRESET
	case isErrno:
		return err
	case isEOF(err), errors.Is(err, net.ErrClosed), says("GOAWAY"), says("client conn"):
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

func withGRPCStatus(answer response) (response, error) {
	if answer.status/100 != 2 {
		return answer, nil // a proxy's own answer
	}
	code, err := strconv.ParseUint(answer.header.Get("Grpc-Status"), 10, 32)
	if err != nil {
		answer.reusable = false
		return answer, fmt.Errorf("%w: it has no grpc-status", errMalformed)
	}
	answer.status = http.StatusInternalServerError
	if code < uint64(len(grpcStatuses)) {
		answer.status = grpcStatuses[code]
	}
	if code != 0 {
		answer.body = fmt.Appendf(nil, "grpc-status %d: %s", code, answer.header.Get("Grpc-Message"))
	}
	return answer, nil
}
