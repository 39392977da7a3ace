package traffic

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// wire is the TCP connection, below any TLS. It counts what was written and can read without waiting.
type wire struct {
	net.Conn
	raw     syscall.RawConn
	written int64
	// polling makes Read ask the kernel once. Finding nothing is reported as a timeout,
	// the one error from which a TLS connection recovers.
	polling bool
}

func newWire(tcp *net.TCPConn) (*wire, error) {
	raw, err := tcp.SyscallConn()
	return &wire{Conn: tcp, raw: raw}, err
}

func (w *wire) Write(p []byte) (int, error) {
	n, err := w.Conn.Write(p)
	w.written += int64(n)
	return n, err
}

func (w *wire) Read(p []byte) (int, error) {
	if w.polling {
		return w.poll(p)
	}
	return w.Conn.Read(p)
}

func (w *wire) poll(p []byte) (int, error) {
	var n int
	var readErr error
	// Go keeps its sockets non-blocking, so this returns at once.
	if err := w.raw.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), p) }); err != nil {
		return 0, err
	}
	switch {
	case errors.Is(readErr, syscall.EAGAIN):
		return 0, os.ErrDeadlineExceeded
	case readErr != nil:
		return 0, readErr
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}
