package traffic

import (
	"crypto/sha256"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// shortestPause keeps one burst of data from passing for a rhythm.
	shortestPause = 100 * time.Millisecond
	// steadyPauses is how many of its longest pauses a response must have spanned to show a rhythm.
	steadyPauses = 3
	// silentPauses is how many of the longest pauses make a silence.
	silentPauses = 10
	// keepAliveProbes is how many TCP keep-alive probes in a row a peer may leave unanswered.
	keepAliveProbes = 10
)

// silenceError is a held response or WebSocket that stayed open and stopped sending.
type silenceError string

func (e silenceError) Error() string { return string(e) }

const errSilent = silenceError("the response went silent, and others to the same request had sent steadily")

// holder holds a stream's long-lived responses open.
type holder struct {
	length, timeout time.Duration
	// holds has a *hold for the digest of each different request, since one may be quiet and another not.
	holds sync.Map
}

// keepAlive has the kernel find a peer that has vanished, which asks nothing of the server's program.
// An HTTP/2 ping would not do: a gRPC server hangs up on a client that sends them this often.
func (h *holder) keepAlive() net.KeepAliveConfig {
	interval := max(time.Second, h.timeout/keepAliveProbes)
	return net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: keepAliveProbes}
}

// holdFor must be given the request before that has its ID. It uses up the body.
func (h *holder) holdFor(request *http.Request) *hold {
	digest := sha256.New()
	_ = request.Write(digest) // a hash takes every write
	found, _ := h.holds.LoadOrStore(string(digest.Sum(nil)), &hold{length: h.length, timeout: h.timeout})
	return found.(*hold)
}

// hold listens to the responses to one request, and learns from all of them whether they have a rhythm.
type hold struct {
	length, timeout time.Duration

	mu sync.Mutex
	// longestPause is the longest wait for data that ended with data.
	longestPause time.Duration
	// steady is set once a response has kept sending for the whole hold, or for the timeout if that is shorter.
	// Responses that send at first and are then quiet by design never set it.
	steady bool
}

// noteData takes data that came after a pause, in a response of some age.
func (h *hold) noteData(pause, age time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.longestPause = max(h.longestPause, pause, shortestPause)
	if age >= steadyPauses*h.longestPause && age+h.longestPause >= min(h.length, h.timeout) {
		h.steady = true
	}
}

// silenceLimit returns how long a response may send nothing. There is no limit without a rhythm.
func (h *hold) silenceLimit() (limit time.Duration, steady bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return max(h.timeout, silentPauses*h.longestPause), h.steady
}

// listen has read consume a body until the body ends or the hold is over. interrupt must make read return.
// A response with a rhythm is held until its next data, so that a silence that began late in the hold is seen too.
func (h *hold) listen(body io.Reader, read func(io.Reader) error, interrupt func()) (lasted bool, err error) {
	arrived, ended := make(chan struct{}, 1), make(chan error, 1)
	go func() { ended <- read(notifyingReader{body, arrived}) }()
	opened := time.Now()
	lastData, timer := opened, time.NewTimer(h.length)
	defer timer.Stop()
	for !lasted && err == nil {
		select {
		case err := <-ended:
			return false, err
		case <-arrived:
			now := time.Now()
			h.noteData(now.Sub(lastData), now.Sub(opened))
			lastData, lasted = now, now.Sub(opened) >= h.length
		case <-timer.C:
			limit, steady := h.silenceLimit()
			left := limit - time.Since(lastData)
			lasted = !steady
			if steady && left <= 0 {
				err = errSilent
			}
			timer.Reset(left)
		}
	}
	interrupt()
	<-ended
	return lasted, err
}

type notifyingReader struct {
	body    io.Reader
	arrived chan<- struct{}
}

func (r notifyingReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if n > 0 {
		select {
		case r.arrived <- struct{}{}:
		default:
		}
	}
	return n, err
}
