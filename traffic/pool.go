package traffic

import (
	"slices"
	"sync"
	"time"
)

const (
	maxQueueWait = 50 * time.Millisecond
	// extraLifetime is how long an extra connection may lie unused.
	extraLifetime = time.Second
)

// pool holds a keep-alive stream's connections: a fixed number used in turn, so that every pod
// behind them sees traffic, and extra ones while those are all busy.
type pool struct {
	regular chan *connection // the idle ones, in turn; nil stands for one that must be dialed
	handoff chan *connection // passes an extra connection to a request that is waiting
	maxWait time.Duration

	mu     sync.Mutex
	extras []*connection // idle, the longest unused first
}

// lease is the right to one connection.
type lease struct {
	conn   *connection // nil if the holder must dial
	extra  bool
	waited bool
}

func newPool(size int, timeout time.Duration) *pool {
	p := &pool{
		regular: make(chan *connection, size),
		handoff: make(chan *connection),
		// A short timeout must not be used up in the queue.
		maxWait: min(maxQueueWait, timeout/4),
	}
	for range size {
		p.regular <- nil
	}
	return p
}

func (p *pool) acquire() lease {
	p.closeExtras(extraLifetime)
	select {
	case conn := <-p.regular:
		return lease{conn: conn}
	default:
	}
	if conn := p.takeExtra(); conn != nil {
		return lease{conn: conn, extra: true}
	}
	timer := time.NewTimer(p.maxWait)
	defer timer.Stop()
	select {
	case conn := <-p.regular:
		return lease{conn: conn, waited: true}
	case conn := <-p.handoff:
		return lease{conn: conn, extra: true, waited: true}
	case <-timer.C:
		return lease{conn: p.takeExtra(), extra: true, waited: true}
	}
}

// release ends a lease. Its connection is nil if that was closed.
func (p *pool) release(l lease) {
	if !l.extra {
		p.regular <- l.conn
		return
	}
	if l.conn == nil {
		return
	}
	select {
	case p.handoff <- l.conn:
	default:
		p.mu.Lock()
		defer p.mu.Unlock()
		l.conn.idleSince = time.Now()
		p.extras = append(p.extras, l.conn)
	}
}

// takeExtra prefers the one last used, so that those beyond the need grow old.
func (p *pool) takeExtra() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.extras) - 1
	if last < 0 {
		return nil
	}
	conn := p.extras[last]
	p.extras = slices.Delete(p.extras, last, last+1)
	return conn
}

func (p *pool) closeExtras(unusedFor time.Duration) {
	p.mu.Lock()
	n := 0
	for n < len(p.extras) && time.Since(p.extras[n].idleSince) >= unusedFor {
		n++
	}
	old := slices.Clone(p.extras[:n])
	p.extras = slices.Delete(p.extras, 0, n)
	p.mu.Unlock()
	for _, conn := range old {
		conn.close()
	}
}

// close must follow the release of every lease.
func (p *pool) close() {
	p.closeExtras(0)
	for range cap(p.regular) {
		if conn := <-p.regular; conn != nil {
			conn.close()
		}
	}
}
