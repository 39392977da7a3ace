package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

const (
	// sealEvery bounds the samples that die with an agent, beyond the requests that it had in flight.
	sealEvery = 20 * time.Millisecond
	// An agent that is told to leave gives its requests drainTimeout to end,
	// and the fleet handoverTimeout to take them.
	drainTimeout    = 15 * time.Second
	handoverTimeout = 10 * time.Second
	// Grace is how long Serve can take to return once its context has ended.
	Grace = drainTimeout + handoverTimeout
)

// agent sends one share of the load.
type agent struct {
	born   time.Time
	domain string
	spool  spool
	// finished is closed once the last batch is in the spool.
	finished chan struct{}

	mu       sync.Mutex
	heard    time.Time
	patience time.Duration
	quit     bool
	link     *link[report, order]
	parts    [][]byte // of the streams, until the last has come
	streams  []traffic.Stream
	load     *traffic.Load
	begun    bool
	stopping bool
	abandon  context.CancelFunc
	inFlight context.Context // ends when requests in flight are to be abandoned
}

// Serve takes orders from whoever connects, until it is told to quit. It returns an error, with its load stopped,
// if ctx ends or if no order comes for as long as the last one allowed. The first may take firstWait.
func Serve(ctx context.Context, listener net.Listener, firstWait time.Duration) error {
	a := &agent{born: time.Now(), heard: time.Now(), patience: firstWait, finished: make(chan struct{})}
	resolvConf, _ := os.ReadFile("/etc/resolv.conf") // Without it, the first lookup says what is wrong.
	a.domain = serviceDomain(string(resolvConf))
	a.inFlight, a.abandon = context.WithCancel(context.WithoutCancel(ctx))
	go a.accept(listener)
	defer func() {
		listener.Close()
		a.abandon()
		a.stop("it quit")
		a.replaceLink(nil)
		<-a.finished
	}()
	ticker := time.NewTicker(sealEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			a.leave()
			return errors.New("it was told to leave")
		case <-ticker.C:
		}
		a.spool.seal(nil)
		if a.spool.held() > largestSpool {
			a.stop(fmt.Sprintf("it had %d MiB of samples that the harness had not taken", largestSpool>>20))
		}
		a.mu.Lock()
		quit, silence, patience := a.quit, time.Since(a.heard), a.patience
		a.mu.Unlock()
		if quit {
			return nil
		}
		if silence > patience {
			return fmt.Errorf("the harness has not been heard for %s", patience)
		}
	}
}

// leave hands over every request that has gone out, if the fleet is there to take them.
func (a *agent) leave() {
	a.stop("its pod was told to stop")
	defer time.AfterFunc(drainTimeout, a.abandon).Stop()
	<-a.finished
	deadline := time.Now().Add(handoverTimeout)
	for ; a.spool.held() > 0 && time.Now().Before(deadline); time.Sleep(sealEvery) {
		a.mu.Lock()
		quit := a.quit || !a.begun
		a.mu.Unlock()
		if quit {
			return
		}
	}
}

func (a *agent) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go a.converse(newLink[report, order](conn))
	}
}

func (a *agent) replaceLink(with *link[report, order]) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.link != nil {
		a.link.Close()
	}
	a.link = with
}

func (a *agent) converse(l *link[report, order]) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer l.Close()
	// A link displaces the last one only once it has spoken, since one that the fleet gave up on may still get through.
	for first := true; ; first = false {
		order, err := l.receive()
		switch {
		case err != nil:
			return
		case order.Call != nil:
			go func() { l.send(report{Answer: a.answer(ctx, order.Call)}) }()
		case order.Ping != nil:
			a.answerPing(l, order.Ping, first)
			if first {
				go a.ship(ctx, l)
			}
		}
	}
}

// answerPing reads the clock first, so that the work which the ping asks for does not skew the reading.
func (a *agent) answerPing(l *link[report, order], p *ping, isNewLink bool) {
	reply := &pong{Protocol: protocol, Sent: p.Sent, Clock: time.Since(a.born), Wall: time.Now(), Domain: a.domain}
	a.obey(p)
	if isNewLink {
		a.replaceLink(l)
	}
	l.send(report{Pong: reply})
}

// ship sends every batch that is not acknowledged, and each new one as it is sealed.
func (a *agent) ship(ctx context.Context, l *link[report, order]) {
	for sent := uint64(0); ctx.Err() == nil; {
		next := a.spool.after(sent)
		if next == nil {
			time.Sleep(sealEvery / 2)
			continue
		}
		if !l.send(report{Batch: next}) {
			return
		}
		sent = next.Number
	}
}

func (a *agent) obey(p *ping) {
	a.spool.forget(p.Have)
	a.mu.Lock()
	a.heard, a.patience, a.quit = time.Now(), p.Patience, a.quit || p.Quit
	a.mu.Unlock()
	if p.Begin != nil {
		if err := a.begin(p.Begin); err != nil {
			a.stop(err.Error())
		}
	}
	if p.Stop {
		a.stop("")
	}
	if p.Abandon {
		a.abandon()
	}
}

func (a *agent) begin(b *begin) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.begun || a.stopping {
		return nil
	}
	a.begun = true
	for i := range a.streams {
		a.streams[i].Learn = a.spool.learn
	}
	a.load, err = traffic.Begin(a.streams, traffic.Options{
		Start: a.born.Add(b.Zero), Share: b.Share, TracePorts: b.TracePorts,
		Sink: func(sample *results.Sample, socket traffic.Socket) { a.spool.add(sample, socket, b.TracePorts) },
	})
	return err
}

// stop ends the schedule, and does not wait. The first call's reason stands.
func (a *agent) stop(early string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopping {
		return
	}
	a.stopping = true
	go func(load *traffic.Load) {
		last := &end{Early: early}
		if load != nil {
			last.Scheduled = load.Stop(a.inFlight)
		} else {
			last.Early = cmp.Or(early, "it was never told to begin")
		}
		a.spool.seal(last)
		close(a.finished)
	}(a.load)
}

func (a *agent) answer(ctx context.Context, c *call) *answer {
	reply := &answer{ID: c.ID}
	var err error
	if c.Probe != nil {
		c.Probe.Learn = func(secret string) { reply.Secrets = append(reply.Secrets, secret) }
		reply.Sample, err = results.Batch{traffic.Probe(ctx, *c.Probe)}.MarshalBinary()
	} else {
		err = a.prepare(c.Part, c.Last)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	return reply
}

// prepare collects the parts of the streams, and checks them once it has the last.
func (a *agent) prepare(part []byte, last bool) error {
	a.mu.Lock()
	a.parts = append(a.parts, part)
	parts := a.parts
	if last {
		a.parts = nil
	}
	a.mu.Unlock()
	if !last {
		return nil
	}
	var streams []traffic.Stream
	if err := json.Unmarshal(slices.Concat(parts...), &streams); err != nil {
		return fmt.Errorf("reading the streams: %w", err)
	}
	for _, stream := range streams {
		if err := stream.Validate(); err != nil {
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.streams = streams
	return nil
}
