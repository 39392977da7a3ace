package traffic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

// pingEvery is how often a held socket is asked for a sign of life, which tells a quiet server from a dead one.
const pingEvery = time.Second

const errNoPong = silenceError("the WebSocket went silent, and answered no ping")

var politeCloses = []int{
	websocket.CloseNormalClosure, websocket.CloseGoingAway, websocket.CloseNoStatusReceived,
	websocket.CloseServiceRestart,
}

// exchangeWebSocket opens a WebSocket, sends the body as one message, and listens until the hold is over.
func (c *connection) exchangeWebSocket(a *attempt) (response, error) {
	ctx, cancel := context.WithDeadline(context.Background(), a.deadline)
	defer cancel()
	address := *a.request.URL
	address.Scheme = "ws" // any TLS is already under it
	dialer := websocket.Dialer{NetDialContext: c.dialItself}
	conn, head, err := dialer.DialContext(ctx, address.String(), a.request.Header)
	if head == nil {
		return response{}, webSocketError(err)
	}
	defer head.Body.Close()
	answer := response{status: head.StatusCode, header: head.Header}
	if err != nil && answer.status == http.StatusSwitchingProtocols {
		return answer, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if err != nil {
		answer.body, _ = io.ReadAll(head.Body) // the library has read the start of it into memory
		answer.partial = true
		return answer, nil
	}
	answer.opened = time.Now()
	socket := heldSocket{Conn: conn, hold: a.hold}
	err = socket.listen(a)
	answer.body = a.buffers.body.Bytes()
	closed, isClose := errors.AsType[*websocket.CloseError](err)
	switch {
	case err == nil:
	case isTimeout(err):
		return answer, errNoPong
	case !isClose || closed.Code == websocket.CloseAbnormalClosure:
		return answer, webSocketError(err)
	case slices.Contains(politeCloses, closed.Code):
		answer.closeCode = closed.Code
	default:
		answer.status, answer.body = closed.Code, fmt.Appendf(nil, "close code %d: %s", closed.Code, closed.Text)
	}
	return answer, nil
}

// heldSocket drops the errors of writes, since a write that fails is followed by a read that says why.
type heldSocket struct {
	*websocket.Conn
	hold *hold
	// closing is set once the hold is over.
	closing atomic.Bool
}

// listen keeps the start of what the server sends. It returns nil if the socket outlasted the hold.
func (s *heldSocket) listen(a *attempt) error {
	if a.request.Body != nil {
		message, _ := io.ReadAll(a.request.Body) // it is in memory
		_ = s.SetWriteDeadline(time.Now().Add(s.hold.timeout))
		_ = s.WriteMessage(websocket.TextMessage, message)
	}
	var pinging sync.WaitGroup
	defer pinging.Wait()
	ended := make(chan struct{})
	defer close(ended)
	pinging.Go(func() { s.pingThenClose(ended) })
	s.SetPongHandler(func(string) error { return s.extendDeadline() })

	kept := &a.buffers.body
	kept.Reset()
	for {
		_ = s.extendDeadline() // fails only on a closed connection, which the read reports
		_, message, err := s.NextReader()
		// Once the close has been asked for, any sign of the server will do, but silence will not.
		if s.closing.Load() && !isTimeout(err) {
			return nil
		}
		if err == nil {
			_, err = kept.ReadFrom(io.LimitReader(message, a.keep-int64(kept.Len())))
		}
		if err != nil {
			return err
		}
	}
}

func (s *heldSocket) extendDeadline() error {
	return s.SetReadDeadline(time.Now().Add(pingEvery + s.hold.timeout))
}

func (s *heldSocket) pingThenClose(ended <-chan struct{}) {
	over := time.After(s.hold.length)
	for {
		select {
		case <-ended:
			return
		case <-time.After(pingEvery):
			_ = s.WriteControl(websocket.PingMessage, nil, time.Now().Add(s.hold.timeout))
		case <-over:
			s.closing.Store(true)
			goodbye := websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")
			_ = s.WriteControl(websocket.CloseMessage, goodbye, time.Now().Add(s.hold.timeout))
			return
		}
	}
}

// webSocketError puts the library's errors in the terms of a socket's.
func webSocketError(err error) error {
	_, isNetwork := errors.AsType[net.Error](err)
	_, isClose := errors.AsType[*websocket.CloseError](err)
	switch {
	case isTimeout(err):
		return os.ErrDeadlineExceeded
	case isClose, isEOF(err):
		return io.EOF
	case isNetwork:
		return err
	}
	return fmt.Errorf("%w: %w", errMalformed, err)
}
