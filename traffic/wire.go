package traffic

import (
	"io"
	"net"
	"os"
	"syscall"
)

// wire is the TCP connection, below any TLS. It counts what was written and can read without waiting.
// One goroutine may read while another writes.
type wire struct {
	net.Conn
	raw     syscall.RawConn
	written int64
	// polling makes Read ask the kernel once. Finding nothing is reported as a timeout,
	// the one error from which a TLS connection recovers.
	polling bool

	in, out transfer
	// The calls on the socket are bound once, which spares each request their allocation.
	tryRead, tryWrite func(fd uintptr) (done bool)
	readOnce          func(fd uintptr)
}

// transfer is a read or a write under way.
type transfer struct {
	bytes []byte
	count int
	errno syscall.Errno
}

func newWire(tcp *net.TCPConn) (*wire, error) {
	raw, err := tcp.SyscallConn()
	w := &wire{Conn: tcp, raw: raw}
	w.tryRead, w.tryWrite, w.readOnce = w.in.read, w.out.write, func(fd uintptr) { w.in.read(fd) }
	return w, err
}

func (t *transfer) read(fd uintptr) (done bool) {
	for {
		t.count, t.errno = readSocket(fd, t.bytes)
		if t.errno != syscall.EINTR {
			return t.errno != syscall.EAGAIN
		}
	}
}

func (t *transfer) write(fd uintptr) (done bool) {
	for t.count < len(t.bytes) {
		n, errno := writeSocket(fd, t.bytes[t.count:])
		t.errno = errno
		if errno == 0 {
			t.count += n
		} else if errno != syscall.EINTR {
			return errno != syscall.EAGAIN
		}
	}
	return true
}

func (w *wire) Write(p []byte) (int, error) {
	w.out = transfer{bytes: p}
	err := w.raw.Write(w.tryWrite)
	w.written += int64(w.out.count)
	if err == nil && w.out.errno != 0 {
		err = &net.OpError{Op: "write", Net: "tcp", Err: w.out.errno}
	}
	return w.out.count, err
}

func (w *wire) Read(p []byte) (_ int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	w.in = transfer{bytes: p}
	if w.polling {
		err = w.raw.Control(w.readOnce)
	} else {
		err = w.raw.Read(w.tryRead)
	}
	switch {
	case err != nil:
		return 0, err
	case w.in.errno == syscall.EAGAIN:
		return 0, os.ErrDeadlineExceeded
	case w.in.errno != 0:
		// HTTP/2 looks for this type after a GOAWAY.
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: w.in.errno}
	case w.in.count == 0:
		return 0, io.EOF
	}
	return w.in.count, nil
}
