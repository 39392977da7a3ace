package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// arrivals says which of an agent's requests on one stream have been merged. They are counted within its share.
type arrivals struct {
	next  uint64 // all before it have
	ahead map[uint64]struct{}
}

func (a *arrivals) has(n uint64) bool {
	_, isAhead := a.ahead[n]
	return n < a.next || isAhead
}

func (a *arrivals) add(n uint64) {
	if n != a.next {
		if a.ahead == nil {
			a.ahead = map[uint64]struct{}{}
		}
		a.ahead[n] = struct{}{}
		return
	}
	a.next++
	for a.has(a.next) {
		delete(a.ahead, a.next)
		a.next++
	}
}

// span is a stretch of the run.
type span struct{ from, to time.Duration }

var errNotItsOwn = errors.New("it sent a sample that was not its own, or sent one twice")

// merge hands a batch's samples to the sink, on the run's clock. The caller holds mu.
func (m *member) merge(b *batch) error {
	if b.Number <= m.have || m.arrivals == nil {
		return nil
	}
	if err := m.decoded.UnmarshalBinary(b.Samples); err != nil || b.Number != m.have+1 {
		return fmt.Errorf("its batch %d is damaged, or is not the next", b.Number)
	}
	m.fleet.learn(b.Secrets)
	share := m.wanted.Begin.Share
	for i := range m.decoded {
		sample := &m.decoded[i]
		n := sample.Seq / uint64(share.Of)
		if sample.Stream >= len(m.arrivals) || share.Seq(n) != sample.Seq || m.arrivals[sample.Stream].has(n) {
			return errNotItsOwn
		}
		m.arrivals[sample.Stream].add(n)
		sample.Due = max(0, sample.Due+m.clock.drift)
		if sample.Class == results.Transport && m.wasCutOff(span{sample.Sent(), sample.Done()}) {
			detail := m.name() + " could not be reached, though the API server could"
			sample.Class, sample.Failure = results.Unsent, results.Failure{Kind: results.AgentCutOff, Detail: detail}
		}
		var socket traffic.Socket
		if i < len(b.Sockets) {
			socket = b.Sockets[i]
			socket.Dialed += m.clock.drift - m.clock.err // the earliest that it can have been
		}
		m.fleet.deliver(m.about.Index, sample, socket)
	}
	m.have = b.Number
	return nil
}

func (m *member) wasCutOff(life span) bool {
	for _, cut := range m.cutOff {
		if life.from <= cut.to && cut.from <= life.to {
			return true
		}
	}
	return false
}

// due is when the first of a stream's requests that has not been merged is. The caller holds mu.
func (m *member) due(stream int) time.Duration {
	share := m.wanted.Begin.Share
	return max(0, m.fleet.timetable.Due(stream, share.Seq(m.arrivals[stream].next))+m.clock.drift)
}

// writeOff records as unsent each request of a lost agent that is due by now and never came. The caller holds mu.
func (m *member) writeOff(now time.Duration) {
	for stream := range m.arrivals {
		for arrived := &m.arrivals[stream]; m.due(stream) <= now || len(arrived.ahead) > 0; arrived.add(arrived.next) {
			m.fleet.deliver(m.about.Index, &results.Sample{
				Stream: stream, Seq: m.wanted.Begin.Share.Seq(arrived.next), Due: m.due(stream),
				Class: results.Unsent, Failure: results.Failure{Kind: results.AgentLost, Detail: m.name() + " was lost"},
			}, traffic.Socket{})
		}
	}
}
