package load

import (
	"net/netip"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

func TestRoutesTieAPortToItsOwnConnection(t *testing.T) {
	path := t.TempDir()
	recorder, err := results.Create(path, results.Run{}, &redact.Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	routes := NewRoutes(recorder, func(ip string) bool { return ip == "10.0.0.1" })
	routes.watch(Endpoint{NodePort: 30011})
	routes.watch(Endpoint{
		Clients:    []netip.Addr{netip.MustParseAddr("10.0.1.1"), netip.MustParseAddr("10.0.1.2")},
		ClusterIPs: []netip.Addr{netip.MustParseAddr("10.96.0.9")},
	})
	see := func(client, dialed, backend string) {
		parse := netip.MustParseAddrPort
		routes.See(clusters.Connection{Client: parse(client), Dialed: parse(dialed), Backend: parse(backend)})
	}
	see("172.18.0.1:5000", "172.18.0.2:30011", "10.0.0.1:80")
	see("172.18.0.1:5000", "172.18.0.2:30012", "10.0.0.9:80") // another run's
	see("172.18.0.1:5001", "172.18.0.2:30011", "172.18.0.2:30011")
	see("10.0.0.1:6000", "10.96.0.5:80", "10.0.0.2:80")
	see("10.0.0.1:6001", "10.96.0.5:80", "10.0.0.2:80")
	see("10.0.1.1:5000", "10.96.0.9:80", "10.0.0.3:80")
	see("10.0.1.2:5000", "10.96.0.9:80", "10.0.0.4:80")
	see("10.0.1.1:5001", "10.0.0.5:80", "10.0.0.5:80")
	see("10.0.1.1:5002", "10.96.0.9:80", "10.96.0.9:80")

	now := recorder.Now()
	for name, c := range map[string]struct {
		client string
		socket traffic.Socket
		ended  time.Duration
		want   string
		known  bool
	}{
		"this host":                 {"", traffic.Socket{Port: 5000}, now, "10.0.0.1", true},
		"one that went nowhere":     {"", traffic.Socket{Port: 5001}, now, "", true},
		"a later user of the port":  {"", traffic.Socket{Port: 5000, Dialed: now + 1}, now, "", false},
		"a headless Service":        {"10.0.1.1", traffic.Socket{Port: 5001}, now, "10.0.0.5", true},
		"a port that is gone":       {"10.0.1.1", traffic.Socket{Port: 5002}, now, "", true},
		"an agent":                  {"10.0.1.1", traffic.Socket{Port: 5000}, now, "10.0.0.3", true},
		"another, on the same port": {"10.0.1.2", traffic.Socket{Port: 5000}, now, "10.0.0.4", true},
		"an earlier user, held up":  {"10.0.1.2", traffic.Socket{Port: 5000, Dialed: -time.Minute}, -time.Minute, "", false},
	} {
		client, _ := netip.ParseAddr(c.client)
		if backend, known := routes.backend(Socket{c.socket, client}, c.ended); backend != c.want || known != c.known {
			t.Errorf("%s: it went to %q, and known is %v", name, backend, known)
		}
	}
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	dir, err := results.Open(path)
	if err != nil || len(dir.Events) != 2 || *dir.Events[0].Link != (results.Link{From: "10.0.0.1", To: "10.0.0.2"}) {
		t.Errorf("want one link and the end: %+v, %v", dir, err)
	}
}
