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
	got := tr.end()
	stopped := tr.now()
	if len(got.ends) != 1 || got.ends[wentWell] != got.took {
		t.Errorf("the server took %d, and they came to %v", got.took, got.ends)
	}
	// Two agents' clocks can each be off by as much as their measure allows.
	var clockError time.Duration
	for _, about := range got.agents {
		clockError = max(clockError, about.ClockError)
	}
	conns, first := map[uint64]uint64{}, got.samples[0].Due
	for seq, s := range got.samples {
		off := (s.Due - first - time.Duration(seq)*time.Second/trialRate).Abs()
		if off > 2*clockError+time.Millisecond || s.Due > stopped+2*clockError || s.Due < time.Hour {
			t.Fatalf("request %d is due at %s, and the first at %s", seq, s.Due, first)
		}
		if agent, seen := conns[s.Conn]; seen && agent != seq%4 {
			t.Fatalf("two agents have connection %d", s.Conn)
		}
		conns[s.Conn] = seq % 4
	}
	tr.Close()
	for i, pod := range tr.pods {
		if <-pod.exited; pod.exit != nil || got.agents[i].Lost != "" {
			t.Errorf("agent %d ended with %v, as %+v", i, pod.exit, got.agents[i])
		}
	}
}

func TestSamplesOutlastAnOutageOfTheAPIServer(t *testing.T) {
	tr := startTrial(t, 2, time.Minute)
	for _, pod := range tr.pods {
		pod.set(func() { pod.cut, pod.apiDown = true, true })
	}
	tr.awaitAll("the links are down", isOutOfTouch)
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
	got := tr.end()
	unsent := got.ends[results.AgentLost] + got.ends[results.AgentCutOff]
	if got.ends[wentWell] != got.took || got.ends[results.EOF] == 0 || unsent > 0 {
		t.Errorf("the server took %d, and they came to %v", got.took, got.ends)
	}
	if about := got.agents[1]; about.Lost != "" || about.Away < 2*time.Second {
		t.Errorf("it is recorded as %+v", about)
	}
}

func TestWhatFailsWhileAnAgentAloneIsCutOffIsNotTheTargets(t *testing.T) {
	tr := startTrial(t, 1, time.Minute)
	pod := tr.pods[0]
	pod.set(func() { pod.cut = true })
	tr.awaitAll("the link is down", isOutOfTouch)
	time.Sleep(100 * time.Millisecond)
	tr.locked(func() { tr.failing = true })
	tr.awaitAll("it is known to be cut off", func(m *member) bool { return len(m.cutOff) > 0 })
	tr.locked(func() { tr.failing = false })
	time.Sleep(100 * time.Millisecond)
	pod.set(func() { pod.cut = false })
	tr.flow(200 * time.Millisecond)
	got := tr.end()
	if got.ends[results.AgentCutOff] == 0 || got.ends[results.EOF] > 0 {
		t.Errorf("they came to %v", got.ends)
	}
}

func TestAnAgentThatIsToldToLeaveHandsOverAllThatItSent(t *testing.T) {
	tr := startTrial(t, 4, time.Minute)
	tr.pods[2].terminate()
	<-tr.pods[2].exited
	tr.flow(300 * time.Millisecond)
	got := tr.end()
	if len(got.ends) != 2 || got.ends[wentWell] != got.took || got.ends[results.AgentLost] == 0 {
		t.Errorf("the server took %d, and they came to %v", got.took, got.ends)
	}
	if !strings.Contains(got.agents[2].Lost, "told to stop") || got.agents[1].Lost != "" {
		t.Errorf("they are recorded as %+v", got.agents)
	}
}

func TestAKilledAgentsRequestsAreUnsent(t *testing.T) {
	tr := startTrial(t, 4, time.Minute)
	pod := tr.pods[1]
	pod.set(func() { pod.cut, pod.killed = true, true })
	tr.flow(500 * time.Millisecond)
	got := tr.end()
	if len(got.ends) != 2 || got.ends[results.AgentLost] == 0 || got.agents[1].Lost != "it was killed" {
		t.Errorf("they came to %v, and it is recorded as %+v", got.ends, got.agents[1])
	}
	for seq, s := range got.samples {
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
	got := tr.end()
	if got.ends[results.AgentLost] == 0 || !strings.Contains(got.agents[0].Lost, "not heard for 2s") {
		t.Errorf("they came to %v, and it is recorded as %+v", got.ends, got.agents[0])
	}
}

func TestAProbeCarriesItsTLSAndItsRulesToTheAgent(t *testing.T) {
	tr := startTrial(t, 1, time.Minute)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no backend", http.StatusBadGateway)
	}))
	defer server.Close()
	trusting := func(certificate *x509.Certificate) *traffic.TLS {
		return &traffic.TLS{Authorities: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})}
	}
	rules := []traffic.Rule{{Body: regexp.MustCompile(`no b.*d`), Component: "router"}}
	stream := traffic.Stream{URL: server.URL, Rate: 1, Attribution: rules}
	if sample := tr.Probe(t.Context(), 0, stream); sample.Class != results.Transport {
		t.Errorf("with no authority it came to %+v", sample)
	}
	stream.TLS = trusting(server.Certificate())
	sample := tr.Probe(t.Context(), 0, stream)
	if sample.Class != results.Platform || sample.Failure.Component != "router" {
		t.Errorf("it came to %+v", sample)
	}
	tr.end()
}

func TestAClockIsSetByItsQuickestExchangeAndThenFollowsDrift(t *testing.T) {
	const ms = time.Millisecond
	var c clock
	wall, ahead := time.Now(), time.Hour
	exchange := func(sent, there, back time.Duration) {
		reply := &pong{Sent: sent, Clock: sent + there + ahead, Wall: wall.Add(sent + there + 7*time.Second).Round(0)}
		c.observe(reply, sent+there+back, wall.Add(sent+there+back))
	}
	exchange(0, 90*ms, 10*ms)
	exchange(time.Second, 2*ms, 2*ms)
	exchange(2*time.Second, 5*ms, 300*ms)
	if c.ahead != time.Hour || c.err != 2*ms || c.wall != 7*time.Second {
		t.Fatalf("it is %+v", c)
	}
	c.fixed = true
	exchange(3*time.Second, 900*ms, ms)
	if c.drift != 0 {
		t.Errorf("a slow exchange moved it by %s", c.drift)
	}
	// An agent whose clock gains says that things happened later than they did.
	ahead += 50 * ms
	exchange(time.Hour, ms, ms)
	if c.drift != -49*ms {
		t.Errorf("the drift is %s", c.drift)
	}
}
