package harness

import (
	"net/netip"
	"testing"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

func TestRoutesTieAPortToItsOwnConnection(t *testing.T) {
	path := t.TempDir()
	recorder, err := results.Create(path, results.Run{})
	if err != nil {
		t.Fatal(err)
	}
	routes := newRoutes(recorder, func(ip string) bool { return ip == "10.0.0.1" })
	routes.watchPort(30011)
	see := func(client, dialed, backend string) {
		routes.see(clusters.Connection{Client: netip.MustParseAddrPort(client), Dialed: netip.MustParseAddrPort(dialed), Backend: netip.MustParseAddrPort(backend)})
	}
	see("172.18.0.1:5000", "172.18.0.2:30011", "10.0.0.1:80")
	see("172.18.0.1:5000", "172.18.0.2:30012", "10.0.0.9:80") // another run's
	see("172.18.0.1:5001", "172.18.0.2:30011", "172.18.0.2:30011")
	see("10.0.0.1:6000", "10.96.0.5:80", "10.0.0.2:80")
	see("10.0.0.1:6001", "10.96.0.5:80", "10.0.0.2:80")

	if backend, _ := routes.backend(traffic.Socket{Port: 5000}); backend != "10.0.0.1" {
		t.Errorf("port 5000 went to %q", backend)
	}
	if backend, known := routes.backend(traffic.Socket{Port: 5001}); backend != "" || !known {
		t.Errorf("a connection that went nowhere went to %q", backend)
	}
	if backend, known := routes.backend(traffic.Socket{Port: 5000, Dialed: recorder.Now() + 1}); known {
		t.Errorf("a later dial from the same port inherited %q", backend)
	}
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	if dir, err := results.Open(path); err != nil || len(dir.Events) != 2 || *dir.Events[0].Link != (results.Link{From: "10.0.0.1", To: "10.0.0.2"}) {
		t.Errorf("want one link and the end: %+v, %v", dir, err)
	}
}
