package agent

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

func TestAgentsKeepOneScheduleBetweenThem(t *testing.T) {
	tr := startTrial(t, 4, time.Minute)
	stopped := tr.now()
	if ends := tr.end(); len(ends) != 1 || ends[wentWell] != len(tr.took) {
		t.Errorf("the server took %d, and they came to %v", len(tr.took), ends)
	}
	conns, first := map[uint64]uint64{}, tr.samples[0].Due
	for seq, s := range tr.samples {
		if off := (s.Due - first - time.Duration(seq)*time.Second/trialRate).Abs(); off > 50*time.Millisecond || s.Due > stopped+5*time.Second || s.Due < time.Hour {
			t.Fatalf("request %d is due at %s, and the first at %s", seq, s.Due, first)
		}
		if agent, seen := conns[s.Conn]; seen && agent != seq%4 {
			t.Fatalf("two agents have connection %d", s.Conn)
		}
		conns[s.Conn] = seq % 4
	}
	tr.Close()
	for i, pod := range tr.pods {
		if <-pod.exited; pod.exit != nil || tr.agents[i].Lost != "" {
			t.Errorf("agent %d ended with %v, as %+v", i, pod.exit, tr.agents[i])
		}
	}
}

func TestSamplesOutlastAnOutageOfTheAPIServer(t *testing.T) {
	tr := startTrial(t, 2, time.Minute)
	for _, pod := range tr.pods {
		pod.set(func() { pod.cut, pod.apiDown = true, true })
	}
	time.Sleep(time.Second)
	tr.locked(func() { tr.failing = true })
	time.Sleep(time.Second)
	if tr.locked(func() { tr.failing = false }); !tr.Pending(tr.now() - time.Second) {
		t.Error("nothing is pending in the outage")
	}
	for _, pod := range tr.pods {
		pod.set(func() { pod.cut, pod.apiDown = false, false })
	}
	tr.flow(200 * time.Millisecond)
	// What failed meanwhile is still the target's failure.
	if ends := tr.end(); ends[wentWell] != len(tr.took) || ends[results.EOF] == 0 || ends[results.AgentLost]+ends[results.AgentCutOff] > 0 {
		t.Errorf("the server took %d, and they came to %v", len(tr.took), ends)
	}
	if about := tr.agents[1]; about.Lost != "" || about.Away < 2*time.Second {
		t.Errorf("it is recorded as %+v", about)
	}
}

func TestWhatFailsWhileAnAgentAloneIsCutOffIsNotTheTargets(t *testing.T) {
	tr := startTrial(t, 1, time.Minute)
	pod := tr.pods[0]
	pod.set(func() { pod.cut = true })
	time.Sleep(100 * time.Millisecond)
	tr.locked(func() { tr.failing = true })
	time.Sleep(4 * time.Second)
	tr.locked(func() { tr.failing = false })
	time.Sleep(100 * time.Millisecond)
	pod.set(func() { pod.cut = false })
	tr.flow(200 * time.Millisecond)
	if ends := tr.end(); ends[results.AgentCutOff] == 0 || ends[results.EOF] > 0 {
		t.Errorf("they came to %v", ends)
	}
}

func TestAnAgentThatIsToldToLeaveHandsOverAllThatItSent(t *testing.T) {
	tr := startTrial(t, 4, time.Minute)
	tr.pods[2].terminate()
	<-tr.pods[2].exited
	tr.flow(300 * time.Millisecond)
	if ends := tr.end(); len(ends) != 2 || ends[wentWell] != len(tr.took) || ends[results.AgentLost] == 0 {
		t.Errorf("the server took %d, and they came to %v", len(tr.took), ends)
	}
	if !strings.Contains(tr.agents[2].Lost, "told to stop") || tr.agents[1].Lost != "" {
		t.Errorf("they are recorded as %+v", tr.agents)
	}
}

func TestAKilledAgentsRequestsAreUnsent(t *testing.T) {
	tr := startTrial(t, 4, time.Minute)
	pod := tr.pods[1]
	pod.set(func() { pod.cut, pod.killed = true, true })
	tr.flow(500 * time.Millisecond)
	if ends := tr.end(); len(ends) != 2 || ends[results.AgentLost] == 0 || tr.agents[1].Lost != "it was killed" {
		t.Errorf("they came to %v, and it is recorded as %+v", ends, tr.agents[1])
	}
	for seq, s := range tr.samples {
		if s.Class != results.OK && (seq%4 != 1 || s.Class != results.Unsent) {
			t.Fatalf("request %d came to %+v", seq, s)
		}
	}
	for range 8 {
		if tr.Next() == 1 {
			t.Fatal("it still gets probes")
		}
	}
}

func TestBothEndsGiveUpWhenTheirPatienceIsOver(t *testing.T) {
	tr := startTrial(t, 1, 2*time.Second)
	pod := tr.pods[0]
	pod.set(func() { pod.cut, pod.apiDown = true, true })
	if <-pod.exited; pod.exit == nil || !strings.Contains(pod.exit.Error(), "has not been heard for 2s") {
		t.Errorf("it ended with %v", pod.exit)
	}
	if ends := tr.end(); ends[results.AgentLost] == 0 || !strings.Contains(tr.agents[0].Lost, "not heard for 2s") {
		t.Errorf("they came to %v, and it is recorded as %+v", ends, tr.agents[0])
	}
}

func TestAProbeCarriesItsTLSAndItsRulesToTheAgent(t *testing.T) {
	tr := startTrial(t, 1, time.Minute)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no backend", http.StatusBadGateway) }))
	defer server.Close()
	trusting := func(certificate *x509.Certificate) *TLS {
		return &TLS{Authorities: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})}
	}
	stream := Stream{Stream: traffic.Stream{URL: server.URL, Rate: 1, Attribution: []traffic.Rule{{Body: regexp.MustCompile(`no b.*d`), Component: "router"}}}}
	if sample := tr.Probe(t.Context(), 0, stream); sample.Class != results.Transport {
		t.Errorf("with no authority it came to %+v", sample)
	}
	stream.TLS = trusting(server.Certificate())
	if sample := tr.Probe(t.Context(), 0, stream); sample.Class != results.Platform || sample.Failure.Component != "router" {
		t.Errorf("it came to %+v", sample)
	}
	tr.end()
}

func TestAClockIsSetByItsQuickestExchangeAndThenFollowsDrift(t *testing.T) {
	const ms = time.Millisecond
	var c clock
	wall, ahead := time.Now(), time.Hour
	exchange := func(sent, there, back time.Duration) {
		c.observe(&pong{Sent: sent, Clock: sent + there + ahead, Wall: wall.Add(sent + there + 7*time.Second).Round(0)}, sent+there+back, wall.Add(sent+there+back))
	}
	exchange(0, 90*ms, 10*ms)
	exchange(time.Second, 2*ms, 2*ms)
	exchange(2*time.Second, 5*ms, 300*ms)
	if c.ahead != time.Hour || c.err != 2*ms || c.wall != 7*time.Second {
		t.Fatalf("it is %+v", c)
	}
	c.fixed = true
	if exchange(3*time.Second, 900*ms, ms); c.drift != 0 {
		t.Errorf("a slow exchange moved it by %s", c.drift)
	}
	// An agent whose clock gains says that things happened later than they did.
	ahead += 50 * ms
	if exchange(time.Hour, ms, ms); c.drift != -49*ms {
		t.Errorf("the drift is %s", c.drift)
	}
}
