package traffic

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	lowestPort = 16384
	portCount  = 65536 - lowestPort
	// An earlier load leaves long runs of ports in use. After portSteps misses the search therefore
	// skips portStride at a time, for long enough to cross the whole range.
	portSteps    = 16
	portStride   = 97
	portAttempts = portSteps + 2*portCount/portStride
)

// portsTaken is shared by every load of the process, so that a port is reused as late as possible
// and meets no stale conntrack entry.
var (
	portsTaken atomic.Uint64
	portOrigin = rand.Uint64N(portCount)
)

// Socket identifies a request's connection to whoever watches the network. It is zero if there was no dial.
type Socket struct {
	// Port is the client port. After a failed dial it is known only with Options.TracePorts.
	Port uint16
	// Remote is the address that was dialled, once any name was resolved. It is zero if the look-up failed.
	Remote netip.AddrPort
	// Dialed is the offset just before the connection's dial began.
	Dialed time.Duration
}

// dialer opens a stream's connections.
type dialer struct {
	address    string
	tracePorts bool
	keepAlive  net.KeepAliveConfig
}

// dial opens a TCP connection as any Go client does: it looks a name up afresh, and tries its addresses in turn.
// If all of them fail, the socket and the error are those of the first.
func (d dialer) dial(ctx context.Context, deadline time.Time) (*net.TCPConn, Socket, error) {
	standard := net.Dialer{Deadline: deadline, KeepAlive: -1, KeepAliveConfig: d.keepAlive}
	ports := clientPorts{byRemote: map[netip.AddrPort]uint16{}}
	if d.tracePorts {
		standard.Control = ports.bind
	}
	conn, err := standard.DialContext(ctx, "tcp", d.address)
	if err == nil {
		socket := Socket{Port: addrPort(conn.LocalAddr()).Port(), Remote: addrPort(conn.RemoteAddr())}
		return conn.(*net.TCPConn), socket, nil
	}
	var socket Socket
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Addr != nil {
		socket.Remote = addrPort(failed.Addr)
		socket.Port = ports.of(socket.Remote)
	}
	return nil, socket, err
}

func addrPort(address net.Addr) netip.AddrPort {
	both := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}

// clientPorts chooses the client port for each address of one dial, so that it is known even if the dial fails.
type clientPorts struct {
	mu       sync.Mutex // a name's IPv4 and IPv6 addresses may be dialled at once
	byRemote map[netip.AddrPort]uint16
}

func (p *clientPorts) bind(network, remote string, raw syscall.RawConn) error {
	peer, _ := netip.ParseAddrPort(remote) // the dialer has resolved it
	p.mu.Lock()
	defer p.mu.Unlock()
	var bindErr error
	err := raw.Control(func(fd uintptr) { p.byRemote[peer], bindErr = bindNextPort(int(fd), network, peer) })
	return errors.Join(err, bindErr)
}

func (p *clientPorts) of(remote netip.AddrPort) uint16 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byRemote[remote]
}

func bindNextPort(fd int, network string, peer netip.AddrPort) (uint16, error) {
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
