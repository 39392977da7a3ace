package traffic

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"slices"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// largestSmallBody fits a socket's buffer, so its request is written whole before the response is awaited.
	largestSmallBody = 8 << 10
	// writeGrace is how long the rest of a request may take to go out once its response is complete.
	writeGrace = 50 * time.Millisecond
)

// methodsWithBody state a length even if it is 0.
var methodsWithBody = []string{http.MethodPost, http.MethodPut, http.MethodPatch}

func hasLargeBody(request *http.Request) bool { return request.ContentLength > largestSmallBody }

// exchangeHTTP1 sends a request, once, and reads its response to the end.
func (c *connection) exchangeHTTP1(a *attempt) (response, error) {
	a.buffers.request.Reset()
	writeHead(&a.buffers.request, a.request)
	return c.exchangeBytes(a, c.readResponse)
}

// exchangeBytes sends what is in the attempt's buffer and then the request's body, once, and reads the answer.
func (c *connection) exchangeBytes(a *attempt, read func(*attempt) (response, error)) (response, error) {
	if err := c.wire.SetDeadline(a.deadline); err != nil {
		return response{}, err
	}
	c.readBudget = maxHeaderBytes
	first, writtenBefore := &a.buffers.request, c.wire.written
	if a.request.Body != nil && !hasLargeBody(a.request) {
		_, _ = io.Copy(first, a.request.Body) // both are in memory
	}
	// Nothing may come between this check and the write: a close in the gap counts as a failure.
	if c.used && !c.isIdle() {
		return response{}, errIdleClosed
	}
	_, writeErr := c.stream.Write(first.Bytes())
	if c.used && c.wire.written == writtenBefore && isReset(writeErr) {
		return response{}, errIdleClosed
	}
	var finishWriting func() error
	if writeErr == nil && hasLargeBody(a.request) {
		finishWriting = c.startWriting(a.request.Body)
	}
	// Even after a failed write there may be a complete response, such as a 413.
	answer, err := read(a)
	if answer.ended.IsZero() {
		answer.ended = time.Now()
	}
	if finishWriting != nil {
		writeErr = finishWriting()
	}
	// The kernel reports a reset only once. If the write got it, the read saw a plain end.
	if errors.Is(err, io.EOF) && isReset(writeErr) {
		err = writeErr
	}
	answer.reusable = answer.reusable && writeErr == nil
	return answer, err
}

// writeHead writes what http.Request.Write would before the body, without its checks, which each target has passed.
func writeHead(head *bytes.Buffer, request *http.Request) {
	line := func(parts ...string) {
		for _, part := range parts {
			head.WriteString(part)
		}
		head.WriteString("\r\n")
	}
	line(request.Method, " ", request.URL.RequestURI(), " HTTP/1.1")
	line("Host: ", request.Host)
	for name, values := range request.Header {
		if name == "Host" || (name == "User-Agent" && values[0] == "") {
			continue
		}
		for _, value := range values {
			line(name, ": ", value)
		}
	}
	if request.ContentLength > 0 || slices.Contains(methodsWithBody, request.Method) {
		line("Content-Length: ", strconv.FormatInt(request.ContentLength, 10))
	}
	if request.Close && !asksToClose(request.Header) {
		line("Connection: close")
	}
	line()
}

func asksToClose(header http.Header) bool {
	return httpguts.HeaderValuesContainsToken(header["Connection"], "close")
}

// startWriting sends a large body while the response is read, since a server may answer before it has read it all.
func (c *connection) startWriting(body io.Reader) (finish func() error) {
	written := make(chan error, 1)
	go func() {
		_, err := io.Copy(c.stream, body)
		written <- err
	}()
	return func() error {
		_ = c.wire.SetWriteDeadline(time.Now().Add(writeGrace)) // fails only if closed, which ends the write too
		return <-written
	}
}

func (c *connection) readResponse(a *attempt) (response, error) {
	head, err := c.readHead(a.request) //nolint:bodyclose // closing would only read on
	if err != nil {
		return response{}, err
	}
	c.readBudget = math.MaxInt64
	answer := response{status: head.StatusCode, header: head.Header}
	if a.hold != nil {
		return c.holdBody(a, head, answer)
	}
	if err := c.readBody(a, head, c.bodyOf(head), &answer); err != nil {
		return answer, err
	}
	switched := head.StatusCode == http.StatusSwitchingProtocols
	answer.reusable = !head.Close && !a.request.Close && !switched && c.readErr == nil
	return answer, nil
}

// readHead skips informational responses.
func (c *connection) readHead(request *http.Request) (*http.Response, error) {
	for {
		head, err := http.ReadResponse(c.reader, request)
		switch {
		case err != nil:
			return nil, c.cause(err)
		case head.StatusCode < http.StatusContinue:
			return nil, fmt.Errorf("%w: status %03d", errMalformed, head.StatusCode)
		case head.StatusCode >= http.StatusOK, head.StatusCode == http.StatusSwitchingProtocols:
			return head, nil
		}
	}
}

func isChunked(head *http.Response) bool {
	return head.TransferEncoding != nil && head.Body != http.NoBody
}

// bodyOf leaves a trailer unread, since net/http refuses one that is larger than the reader's buffer.
func (c *connection) bodyOf(head *http.Response) io.Reader {
	if isChunked(head) {
		return httputil.NewChunkedReader(c.reader)
	}
	return head.Body
}

func (c *connection) readBody(a *attempt, head *http.Response, body io.Reader, answer *response) error {
	err := answer.readBody(body, &a.buffers.body, a.keep)
	if err == nil && isChunked(head) {
		c.readBudget = maxHeaderBytes
		_, err = textproto.NewReader(c.reader).ReadMIMEHeader()
	}
	if err != nil {
		return c.cause(err)
	}
	return nil
}

func (c *connection) holdBody(a *attempt, head *http.Response, answer response) (response, error) {
	answer.opened = time.Now()
	// Setting a deadline fails only on a closed connection, which the read reports.
	_ = c.wire.SetReadDeadline(time.Time{})
	interrupt := func() { _ = c.wire.SetReadDeadline(answer.opened) }
	read := func(body io.Reader) error { return c.readBody(a, head, body, &answer) }
	lasted, err := a.hold.listen(c.bodyOf(head), read, interrupt)
	// A body that only the closing of its connection ends cannot be told from one that was cut.
	if !lasted && err == nil && head.ContentLength < 0 && !isChunked(head) {
		err = c.readErr
	}
	return answer, err
}

// cause tells a connection that failed from a server that does not speak HTTP.
func (c *connection) cause(parseErr error) error {
	if c.readErr != nil {
		return c.readErr
	}
	return fmt.Errorf("%w: %w", errMalformed, parseErr)
}
