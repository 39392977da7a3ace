package traffic

import (
	"os"
	"syscall"
)

// overdueAtOnce is how many overdue requests go out before the responses that have come are read.
const overdueAtOnce = 32

// turnstile keeps a backlog from starving the responses. Go looks at the network only when it has nothing else to run,
// or every 10 ms. A backlog let go at once would find every connection busy, and dial more, which costs more than the
// load could ever catch up with. It never waits for the target, so the loop stays open.
type turnstile struct {
	passed  int
	in, out *os.File
	raw     syscall.RawConn
}

func (t *turnstile) pass() {
	if t.passed++; t.passed%overdueAtOnce != 0 || !t.open() {
		return
	}
	// The poller reports in order, so once it has got to our own byte it has seen all that came before.
	var one [1]byte
	sent := false
	_ = t.raw.Read(func(fd uintptr) (done bool) { // a pipe that fails only lets the backlog go sooner
		if sent {
			_, errno := readSocket(fd, one[:])
			return errno != syscall.EAGAIN
		}
		_, err := t.out.Write(one[:])
		sent = true
		return err != nil
	})
}

// open makes the pipe when it is first needed, if there are descriptors for it.
func (t *turnstile) open() bool {
	if t.in == nil {
		if t.in, t.out, _ = os.Pipe(); t.in != nil {
			t.raw, _ = t.in.SyscallConn() // it fails only for a nil file
		}
	}
	return t.in != nil
}

func (t *turnstile) close() {
	if t.in != nil {
		t.in.Close()
		t.out.Close()
	}
}
