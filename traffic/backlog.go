package traffic

import (
	"os"
	"syscall"
)

// overdueAtOnce is how many overdue requests go out before the responses that have come are read.
const overdueAtOnce = 32

// backlog lets overdue requests go in batches. Go polls the network only when it has nothing else to run, or every
// 10 ms, so a backlog that went at once would find every connection busy and dial more, and never catch up.
// It never waits for the target, so the loop stays open.
type backlog struct {
	released int
	// These are the two ends of a pipe, which is made when it is first needed.
	reader, writer *os.File
}

// release is called before each overdue request.
func (b *backlog) release() {
	b.released++
	if b.released%overdueAtOnce != 0 {
		return
	}
	if b.reader == nil {
		b.reader, b.writer, _ = os.Pipe() // without one, the backlog only goes sooner
	}
	if raw, err := b.reader.SyscallConn(); err == nil {
		b.awaitPoller(raw)
	}
}

// awaitPoller writes a byte and waits to be told of it. The poller reports in order, so it has then woken
// the reader of every response that came before.
func (b *backlog) awaitPoller(reader syscall.RawConn) {
	var one [1]byte
	written := false
	_ = reader.Read(func(fd uintptr) (done bool) {
		if written {
			_, errno := readSocket(fd, one[:])
			return errno != syscall.EAGAIN
		}
		_, err := b.writer.Write(one[:])
		written = true
		return err != nil
	})
}

func (b *backlog) close() {
	if b.reader != nil {
		b.reader.Close()
		b.writer.Close()
	}
}
