package engine

import (
	"sync"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	// thinnedEvery is how far apart the readings of a quiet soak are.
	// All of them would be most of a day-long run's events.
	thinnedEvery = 30 * time.Second
	// aroundFailure is how long before and after a failed request every reading is kept.
	aroundFailure = 3 * time.Second
)

// pressureLog records the state of the CPUs.
type pressureLog struct {
	recorder *results.Writer

	mu          sync.Mutex
	lastFailure func() time.Duration     // nil while every reading is kept
	recent      []results.Event          // not recorded yet
	kept        map[string]time.Duration // by source
}

func (p *pressureLog) thin(lastFailure func() time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastFailure, p.recent, p.kept = lastFailure, nil, map[string]time.Duration{}
}

func (p *pressureLog) see(reading results.Pressure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.recorder.Now()
	event := results.Event{At: now, Pressure: &reading}
	switch {
	case p.lastFailure == nil:
		p.recorder.Event(event)
	case now-p.lastFailure() < aroundFailure:
		for _, each := range append(p.recent, event) {
			p.recorder.Event(each)
		}
		p.recent = nil
	case p.kept[reading.Source] == 0 || now-p.kept[reading.Source] >= thinnedEvery:
		p.kept[reading.Source] = p.recorder.Event(event).At
	default:
		p.recent = append(p.recent, event)
		for now-p.recent[0].At > aroundFailure {
			p.recent = p.recent[1:]
		}
	}
}
