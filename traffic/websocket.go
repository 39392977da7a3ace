package traffic

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

// pingEvery is how often a held socket is asked for a sign of life. Only that shows a peer that vanished.
const pingEvery = time.Second

var politeCloses = []int{websocket.CloseNormalClosure, websocket.CloseGoingAway, websocket.CloseNoStatusReceived, websocket.CloseServiceRestart}

// holdSocket opens a WebSocket, sends the body as one message, and listens for as long as the request is to be held.
func (c *connection) holdSocket(r *request, seq uint64, kept *bytes.Buffer, keep int64, deadline time.Time) (response, error) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	patience := time.Until(deadline)
	address, header := *r.template.URL, r.template.Header.Clone()
	address.Scheme, address.User = "ws", nil // any TLS is already under it
	header.Set("Host", r.template.Host)
	header.Set(r.idHeader, r.id(seq))
	dialer := websocket.Dialer{NetDialContext: func(context.Context, string, string) (net.Conn, error) { return c.stream, nil }}
	socket, opened, err := dialer.DialContext(ctx, address.String(), header)
	if opened == nil {
		return response{}, ofSocket(err)
	}
	defer opened.Body.Close()
	answer := response{status: opened.StatusCode, header: opened.Header}
	if err != nil {
		if answer.status == http.StatusSwitchingProtocols {
			return answer, fmt.Errorf("%w: %w", errMalformed, err)
		}
		answer.body, _ = io.ReadAll(opened.Body) // the start of it, already in memory
		answer.partial = true
		return answer, nil
	}
	answer.opened = time.Now()
	kept.Reset()
	err = listen(socket, r, kept, keep, patience)
	answer.body = kept.Bytes()
	closed, isClose := errors.AsType[*websocket.CloseError](err)
	switch {
	case err == nil:
	case !isClose || closed.Code == websocket.CloseAbnormalClosure:
		return answer, ofSocket(err)
	case slices.Contains(politeCloses, closed.Code):
		answer.closedBy = closed.Code
	default:
		answer.status, answer.body = closed.Code, fmt.Appendf(nil, "close code %d: %s", closed.Code, closed.Text)
	}
	return answer, nil
}

// listen returns nil if the socket outlasted the hold.
func listen(socket *websocket.Conn, r *request, kept *bytes.Buffer, keep int64, patience time.Duration) error {
	// A write that fails is followed by a read that says why, so the errors of writes are dropped.
	alive := func(string) error { return socket.SetReadDeadline(time.Now().Add(pingEvery + patience)) }
	socket.SetPongHandler(alive)
	if len(r.body) > 0 {
		_ = socket.SetWriteDeadline(time.Now().Add(patience))
		_ = socket.WriteMessage(websocket.TextMessage, r.body)
	}
	var over atomic.Bool
	ended, pinged := make(chan struct{}), make(chan struct{})
	defer func() { close(ended); <-pinged }()
	go func() {
		defer close(pinged)
		for hold := time.After(r.hold); ; {
			select {
			case <-ended:
				return
			case <-time.After(pingEvery):
				_ = socket.WriteControl(websocket.PingMessage, nil, time.Now().Add(patience))
			case <-hold:
				over.Store(true)
				_ = socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(patience))
				return
			}
		}
	}()
	for err := alive(""); ; {
		var message io.Reader
		if err == nil {
			_, message, err = socket.NextReader()
		}
		// Once we have asked for the end, any sign of the server will do. Silence will not.
		if over.Load() && (err == nil || !errors.Is(ofSocket(err), os.ErrDeadlineExceeded)) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err = kept.ReadFrom(io.LimitReader(message, keep-int64(kept.Len()))); err == nil {
			err = alive("")
		}
	}
}

func ofSocket(err error) error {
	network, isNetwork := errors.AsType[net.Error](err)
	_, isClose := errors.AsType[*websocket.CloseError](err)
	switch {
	case isNetwork && network.Timeout():
		return os.ErrDeadlineExceeded
	case isClose, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return io.EOF
	case isNetwork:
		return err
	}
	return fmt.Errorf("%w: %w", errMalformed, err)
}
