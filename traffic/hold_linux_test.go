package traffic

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// vanish has the kernel drop all that reaches one socket, as if its pod were gone.
func vanish(conn *net.TCPConn) (err error) {
	raw, _ := conn.SyscallConn() // it fails only for a nil connection
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	_ = raw.Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
	})
	return err
}

func TestAQuietResponseWhosePeerVanishedTimesOut(t *testing.T) {
	t.Parallel()
	address := serveRaw(t, func(conn *net.TCPConn) {
		awaitRequest(conn)
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
		// Anything that the server sent again would be a sign of life, so the head gets time to be acknowledged.
		time.Sleep(300 * time.Millisecond)
		if err := errors.Join(conn.SetKeepAlive(false), vanish(conn)); err != nil {
			t.Error(err)
		}
		<-t.Context().Done()
	})
	c, send := newSender(t, Stream{URL: "http://" + address, Hold: patience, Timeout: 5 * time.Second})
	c.dialer.keepAlive.Count = 1
	if got := send(); outcomeOf(got) != "transport 200 timeout" {
		t.Errorf("got %+v", got)
	}
}
