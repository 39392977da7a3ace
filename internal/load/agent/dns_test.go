package agent

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func TestTheServiceDomainComesFromTheKubeletsSearchList(t *testing.T) {
	for text, want := range map[string]string{
		"search svc.svc.corp.test svc.corp.test corp.test svc.lan\nnameserver 10.96.0.10\n": "svc.corp.test.",
		"nameserver 10.96.0.10\n": "svc",
	} {
		if got := serviceDomain(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// dnsReply is how the test's name server answers: with a code and an address, or not at all.
type dnsReply struct {
	code    dnsmessage.RCode
	address byte
	silent  bool
}

func serveDNS(server net.PacketConn, current *atomic.Pointer[dnsReply]) {
	packet := make([]byte, 512)
	for {
		size, client, err := server.ReadFrom(packet)
		var message dnsmessage.Message
		if err != nil || message.Unpack(packet[:size]) != nil {
			return
		}
		reply := current.Load()
		message.Response, message.Authoritative, message.RCode = true, true, reply.code
		if reply.address != 0 {
			message.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: message.Questions[0].Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.AResource{A: [4]byte{10, 0, 0, reply.address}},
			}}
		}
		if answer, err := message.Pack(); err == nil && !reply.silent {
			_, _ = server.WriteTo(answer, client) // The lookup shows a failure.
		}
	}
}

func TestALookupOutlastsItsServerButNotItsName(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var current atomic.Pointer[dnsReply]
	go serveDNS(server, &current)
	resolver := NewResolver()
	dial := resolver.Dial
	resolver.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dial(ctx, network, server.LocalAddr().String())
	}
	for _, step := range []struct {
		reply dnsReply
		want  string
	}{
		{dnsReply{address: 1}, "10.0.0.1"},
		{dnsReply{address: 2}, "10.0.0.2"},
		{dnsReply{silent: true}, "10.0.0.2"},
		{dnsReply{code: dnsmessage.RCodeServerFailure}, "10.0.0.2"},
		{dnsReply{code: dnsmessage.RCodeNameError}, "no such host"},
	} {
		current.Store(&step.reply)
		isChange, got := step.reply.address != 0 || step.reply.code == dnsmessage.RCodeNameError, ""
		// On a busy machine this server is slow too, and a change then shows only in a later lookup.
		for tries := 0; tries == 0 || (isChange && tries < 100 && !strings.Contains(got, step.want)); tries++ {
			got = fmt.Sprint(resolver.LookupNetIP(t.Context(), "ip4", "web.shop.svc.test."))
		}
		if !strings.Contains(got, step.want) {
			t.Errorf("after %+v: got %s, want %s", step.reply, got, step.want)
		}
	}
}
