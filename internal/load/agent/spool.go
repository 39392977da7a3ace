package agent

import (
	"slices"
	"sync"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

const (
	largestBatch = 1000
	// largestSpool is some five million requests that went well.
	largestSpool  = 64 << 20
	batchOverhead = 128
	socketSize    = 16
)

// spool holds an agent's samples until the fleet has them.
type spool struct {
	mu      sync.Mutex
	open    results.Batch
	sockets []traffic.Socket
	secrets []string
	sealed  []*batch // in order, and not acknowledged
	count   uint64   // of all the batches so far
	size    int
}

func (s *spool) add(sample *results.Sample, socket traffic.Socket, traced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = append(s.open, *sample)
	if traced {
		s.sockets = append(s.sockets, socket)
	}
	if len(s.open) >= largestBatch {
		s.cut(nil)
	}
}

func (s *spool) learn(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets = append(s.secrets, secret)
}

// seal makes a batch of what has come since the last. With an end, that is the last.
func (s *spool) seal(end *end) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) > 0 || end != nil {
		s.cut(end)
	}
}

func (s *spool) cut(end *end) {
	s.count++
	sealed := &batch{Number: s.count, Sockets: s.sockets, Secrets: s.secrets, End: end}
	// Samples that do not encode leave a batch that does not decode, for which the fleet gives the agent up.
	sealed.Samples, _ = s.open.MarshalBinary()
	s.sealed, s.size = append(s.sealed, sealed), s.size+sealed.size()
	s.open, s.sockets, s.secrets = s.open[:0], nil, nil
}

func (b *batch) size() int {
	size := batchOverhead + cap(b.Samples) + socketSize*cap(b.Sockets)
	for _, secret := range b.Secrets {
		size += len(secret)
	}
	return size
}

// after returns the first batch that is kept and comes after a number, or nil.
func (s *spool) after(number uint64) *batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sealed) == 0 || number >= s.count {
		return nil
	}
	first := s.sealed[0].Number
	return s.sealed[max(number+1, first)-first]
}

// forget drops the batches up to a number.
func (s *spool) forget(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = slices.DeleteFunc(s.sealed, func(b *batch) bool {
		if b.Number <= number {
			s.size -= b.size()
		}
		return b.Number <= number
	})
}

func (s *spool) held() (bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}
