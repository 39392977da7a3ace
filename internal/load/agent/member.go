package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	pingEvery = 250 * time.Millisecond
	// suspectAfter is the silence after which the API server is asked about an agent.
	// If the server answers for as long again, the agent counts as cut off.
	suspectAfter = 4 * pingEvery
	// firstReadings is how many exchanges, one straight after another, set an agent's clock.
	firstReadings = 16
)

// member is the fleet's view of one agent.
type member struct {
	fleet *Fleet
	pod   Pod
	// nudge has the next ping sent at once.
	nudge chan struct{}

	mu     sync.Mutex
	about  results.Agent
	clock  clock
	domain string
	wanted ping
	link   *link[order, report] // nil while it is out of touch
	calls  map[uint64]chan *answer
	heard  time.Duration
	// trouble is why the latest link broke.
	trouble error
	// gone means that it will never be heard again, and why.
	gone string
	// cutOff holds the times for which it, and not the API server, was out of reach.
	cutOff []span

	arrivals []arrivals // nil until the load begins
	have     uint64
	decoded  results.Batch
	// scheduled is nil until every request of its share is accounted for.
	scheduled []int64
}

func (m *member) name() string { return fmt.Sprintf("agent %d", m.about.Index) }

func (m *member) hurry() {
	select {
	case m.nudge <- struct{}{}:
	default:
	}
}

// keepInTouch makes one link after another, until the agent is gone or ctx ends.
func (m *member) keepInTouch(ctx context.Context) {
	for {
		m.converse(ctx)
		if !pause(ctx, pingEvery) {
			return
		}
		if _, gone := m.silence(); gone {
			return
		}
	}
}

// silence is how long the agent has not been heard.
func (m *member) silence() (_ time.Duration, gone bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fleet.now() - m.heard, m.gone != ""
}

// watch asks the API server about an agent that is silent, to tell one that has ended from one that is cut off,
// and both from an outage of the API server itself.
func (m *member) watch(ctx context.Context) {
	f := m.fleet
	// lastSlow is when the API server last failed to answer promptly.
	// firstPrompt is when it first did so since then, with the agent still silent.
	var lastSlow, firstPrompt time.Duration
	for pause(ctx, pingEvery) {
		silence, gone := m.silence()
		if gone {
			return
		}
		if silence < suspectAfter {
			continue
		}
		asked := f.now()
		brief, cancel := context.WithTimeout(ctx, deadAfter)
		ended, err := m.pod.Fate(brief)
		cancel()
		m.mu.Lock()
		now := f.now()
		switch {
		case m.heard > asked || ctx.Err() != nil:
		case ended != "":
			m.lose(ended)
		case now-m.heard > f.Patience:
			m.lose(fmt.Sprintf("it was not heard for %s: %v", f.Patience, m.trouble))
		case err != nil || now-asked > suspectAfter:
			lastSlow = now
		case firstPrompt <= max(lastSlow, m.heard):
			firstPrompt = now
		case now-firstPrompt >= suspectAfter && m.arrivals != nil && !m.wasCutOff(span{now, now}):
			m.cutOff = append(m.cutOff, span{max(lastSlow, m.heard), forever})
		}
		m.mu.Unlock()
	}
}

const forever = time.Duration(1<<63 - 1)

// converse returns when the link has broken, or fallen silent.
func (m *member) converse(ctx context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	silent := time.AfterFunc(deadAfter, func() { cancel(errors.New("no answer came")) })
	defer silent.Stop()
	l := newLink[order, report](m.pod.Connect(ctx))
	context.AfterFunc(ctx, func() { l.Close() })
	go m.keepPinging(ctx, l)
	said, err := l.receive()
	for ; err == nil; said, err = l.receive() {
		silent.Reset(deadAfter)
		if gone := m.hear(l, said); gone {
			l.send(order{Ping: &ping{Quit: true}}) // so that it neither goes on sending, nor waits to be acknowledged
			break
		}
	}
	cancel(err)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.link, m.trouble = nil, context.Cause(ctx)
	for id, waiting := range m.calls {
		close(waiting)
		delete(m.calls, id)
	}
}

func (m *member) keepPinging(ctx context.Context, l *link[order, report]) {
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	for {
		m.mu.Lock()
		next := m.wanted
		next.Have, next.Patience, next.Sent = m.have, m.fleet.Patience, m.fleet.now()
		m.mu.Unlock()
		l.send(order{Ping: &next})
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-m.nudge:
		}
	}
}

func (m *member) hear(l *link[order, report], said report) (gone bool) {
	now, wall := m.fleet.now(), time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clock.readings > 0 {
		m.about.Away = max(m.about.Away, now-m.heard)
	}
	if last := len(m.cutOff) - 1; last >= 0 {
		m.cutOff[last].to = min(m.cutOff[last].to, now)
	}
	m.link, m.heard = l, now
	switch {
	case m.gone != "":
	case said.Pong != nil && said.Pong.Protocol != protocol:
		m.lose("its image was built by another release of midflight; build it again with midflight agent-image")
	case said.Pong != nil:
		m.domain = said.Pong.Domain
		m.clock.observe(said.Pong, now, wall)
		if m.clock.readings < firstReadings {
			m.hurry()
		}
	case said.Answer != nil && m.calls[said.Answer.ID] != nil:
		m.calls[said.Answer.ID] <- said.Answer
		delete(m.calls, said.Answer.ID)
	case said.Batch != nil:
		m.take(said.Batch)
	}
	return m.gone != ""
}

func (m *member) take(b *batch) {
	err := m.merge(b)
	switch {
	case err != nil:
		m.lose(err.Error())
	case b.End == nil || m.scheduled != nil:
	case b.End.Early != "" || len(b.End.Scheduled) != len(m.arrivals):
		m.lose(cmp.Or(b.End.Early, "it miscounted its streams"))
	default:
		m.scheduled = b.End.Scheduled
		m.record()
	}
}

// lose gives the agent up. If it had finished its share, or was told to quit, that is no loss. The caller holds mu.
func (m *member) lose(why string) {
	if m.gone != "" {
		return
	}
	m.gone = why
	if m.scheduled == nil && !m.wanted.Quit {
		m.about.Lost = why
		m.record()
	}
}

func (m *member) record() {
	m.about.ClockOffset, m.about.ClockError, m.about.Drift = m.clock.wall, m.clock.err, m.clock.drift
	m.fleet.Record(m.about)
}

var errOutOfTouch = errors.New("it is out of touch")

// ask sends a call at most once.
func (m *member) ask(ctx context.Context, c call) (*answer, error) {
	c.ID = m.fleet.calls.Add(1)
	waiting := make(chan *answer, 1)
	m.mu.Lock()
	l := m.link
	if l == nil || m.gone != "" {
		defer m.mu.Unlock()
		return nil, fmt.Errorf("%s: %s", m.name(), cmp.Or(m.gone, errOutOfTouch.Error()))
	}
	m.calls[c.ID] = waiting
	m.mu.Unlock()
	go l.send(order{Call: &c})
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case reply, answered := <-waiting:
		if !answered {
			return nil, fmt.Errorf("%s: %w", m.name(), errOutOfTouch)
		}
		if reply.Error != "" {
			return nil, fmt.Errorf("%s: %s", m.name(), reply.Error)
		}
		return reply, nil
	}
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
