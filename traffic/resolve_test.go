package traffic

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/midflight-dev/midflight/results"
)

// serveNames has every name resolve to the addresses that were last published, until the test ends.
func serveNames(t *testing.T) (publish func(...netip.AddrPort)) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var published atomic.Pointer[[]netip.AddrPort]
	go func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := server.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = server.WriteTo(answerQuery(packet[:n], *published.Load()), from)
		}
	}()
	before := net.DefaultResolver
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
	t.Cleanup(func() {
		net.DefaultResolver = before
		server.Close()
	})
	return func(addresses ...netip.AddrPort) { published.Store(&addresses) }
}

func answerQuery(query []byte, addresses []netip.AddrPort) []byte {
	var message dnsmessage.Message
	if message.Unpack(query) != nil {
		return nil
	}
	message.Response, message.Authoritative = true, true
	if len(addresses) == 0 {
		message.RCode = dnsmessage.RCodeNameError
	}
	for _, address := range addresses {
		if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
			message.Answers = append(message.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 30},
				Body:   &dnsmessage.AResource{A: address.Addr().As4()},
			})
		}
	}
	answer, _ := message.Pack() // it holds only what was unpacked, and addresses
	return answer
}

// servePod answers on one loopback address, which it gives as its identity.
func servePod(t *testing.T, ip string, port uint16) (address netip.AddrPort, stop func() error) {
	listener, err := net.Listen("tcp", fmt.Sprint(ip, ":", port))
	if err != nil {
		t.Skipf("this machine has no second loopback address: %v", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Pod", ip)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return addrPort(listener.Addr()), server.Close
}

func TestEachConnectionResolvesAHeadlessService(t *testing.T) {
	publish := serveNames(t)
	first, stopFirst := servePod(t, "127.0.0.1", 0)
	second, stopSecond := servePod(t, "127.0.0.2", first.Port())
	stream := Stream{URL: fmt.Sprint("http://web.shop.test.:", first.Port()), Rate: 1000, IdentityHeader: "X-Pod"}
	check := func(want string, remote netip.AddrPort, published ...netip.AddrPort) {
		t.Helper()
		publish(published...)
		r := begin(t, Options{For: time.Millisecond, TracePorts: true}, stream).finish(t)
		sample, socket := r.samples[0], r.sockets[0]
		if outcomeOf(sample) != want || socket.Remote != remote || (socket.Port != 0) != remote.IsValid() {
			t.Errorf("with %v: got %+v on %+v, want %s at %v", published, sample, socket, want, remote)
		}
		if sample.Class == results.OK && sample.Identity != remote.Addr().String() {
			t.Errorf("with %v: %s answered, and the socket names %v", published, sample.Identity, remote)
		}
	}
	check("ok 200", first, first, second)
	check("ok 200", second, second, first)

	_, send := newSender(t, stream)
	for _, pod := range []netip.AddrPort{first, second} {
		publish(pod)
		if got := send().Identity; got != pod.Addr().String() {
			t.Errorf("a new connection went to %q, when the name stood for %v", got, pod)
		}
	}

	_ = stopFirst()
	check("ok 200", second, first, second)
	_ = stopSecond()
	check("transport 0 refused", first, first, second)
	check("transport 0 dns", netip.AddrPort{})
}
