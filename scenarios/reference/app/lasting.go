package main

import (
	"bufio"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// farewell is closed when the server starts to drain. Responses that have no end of their own end then.
var farewell = make(chan struct{})

// events is a stream of server-sent events.
func events(w http.ResponseWriter, r *http.Request) {
	for {
		fmt.Fprintf(w, "data: %s\n\n", version)
		_ = http.NewResponseController(w).Flush() // A client that has gone ends the context.
		select {
		case <-time.After(500 * time.Millisecond):
		case <-farewell:
			return
		case <-r.Context().Done():
			return
		}
	}
}

// The opcodes of WebSocket's control frames, with the bit that marks a last fragment.
const (
	frameClose = 0x88
	framePing  = 0x89
	framePong  = 0x8a
)

// socket is as much of a WebSocket server as a client needs that sends only control frames.
func socket(w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"+
		"Sec-WebSocket-Accept: %s\r\n\r\n", base64.StdEncoding.EncodeToString(accept[:]))
	const goingAway = 1001
	sayClose := sync.OnceFunc(func() { _, _ = conn.Write([]byte{frameClose, 2, goingAway >> 8, goingAway & 0xff}) })
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		select {
		case <-farewell:
			sayClose()
		case <-ended:
		}
	}()
	for {
		switch opcode, err := readFrame(buffered.Reader); {
		case err != nil:
			return
		case opcode == frameClose:
			sayClose()
			return
		case opcode == framePing:
			_, _ = conn.Write([]byte{framePong, 0}) // The next read reports a client that has gone.
		}
	}
}

func readFrame(in *bufio.Reader) (opcode byte, err error) {
	const maskLength = 4
	var head [2]byte
	_, err = io.ReadFull(in, head[:])
	if err == nil {
		_, err = in.Discard(maskLength + int(head[1]&0x7f))
	}
	return head[0], err
}

// getStock is a gRPC method that takes any message, and answers with an empty one.
func getStock(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Trailer", "Grpc-Status, Grpc-Message")
	_, _ = w.Write(make([]byte, 5))
	w.Header().Set("Grpc-Status", "0")
	if os.Getenv("BROKEN") == "true" {
		w.Header().Set("Grpc-Status", "13")
		w.Header().Set("Grpc-Message", "no such template")
	}
}
