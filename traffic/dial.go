package traffic

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	lowestPort = 16384
	portCount  = 65536 - lowestPort
	// Ports in use come in long runs, left by an earlier load. After a few misses the search
	// takes strides, and enough of them to cross the whole range.
	portSteps    = 16
	portStride   = 97
	portAttempts = portSteps + 2*portCount/portStride
)

// portsTaken is shared by every load of the process. A port then comes round as seldom as it can,
// and meets no stale conntrack entry of its last use.
var (
	portsTaken atomic.Uint64
	portOrigin = rand.Uint64N(portCount)
)

// dial opens a TCP connection and returns its client port. With tracePorts the port is chosen
// before connecting, so it is known even if the dial fails.
func dial(ctx context.Context, address string, deadline time.Time, tracePorts bool) (*net.TCPConn, uint16, error) {
	dialer := net.Dialer{Deadline: deadline, KeepAlive: -1}
	var bound atomic.Uint32 // a name's IPv4 and IPv6 addresses may be dialed at once
	if tracePorts {
		dialer.Control = func(network, remote string, raw syscall.RawConn) error {
			var bindErr error
			err := raw.Control(func(fd uintptr) {
				var port uint16
				port, bindErr = bindNextPort(int(fd), network, remote)
				bound.Store(uint32(port))
			})
			return errors.Join(err, bindErr)
		}
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, uint16(bound.Load()), err
	}
	return conn.(*net.TCPConn), conn.LocalAddr().(*net.TCPAddr).AddrPort().Port(), nil
}

func bindNextPort(fd int, network, remote string) (uint16, error) {
	peer, _ := netip.ParseAddrPort(remote) // the dialer has resolved it
	for attempt := range portAttempts {
		step := uint64(1)
		if attempt >= portSteps {
			step = portStride
		}
		port := uint16(lowestPort + (portOrigin+portsTaken.Add(step))%portCount)
		if port == peer.Port() {
			continue // on loopback the socket would connect to itself
		}
		var local syscall.Sockaddr = &syscall.SockaddrInet4{Port: int(port)}
		if network == "tcp6" {
			local = &syscall.SockaddrInet6{Port: int(port)}
		}
		err := syscall.Bind(fd, local)
		if err == nil {
			return port, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return 0, os.NewSyscallError("bind", err)
		}
	}
	return 0, os.NewSyscallError("bind", syscall.EADDRINUSE)
}
