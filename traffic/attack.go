package traffic

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"sync"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/results"
)

// sinkBacklog is how many results of a stream can wait for the sink, however many requests are in flight.
// Once the workers run out the schedule slips, and every later sample shows that as lag.
const sinkBacklog = 4096

// seqHeader is where vegeta gives a request the number that its Result will have. It is not sent.
const seqHeader = "X-Vegeta-Seq"

var (
	errUnsent     = errors.New("the request was not sent")
	spareAttempts = sync.Pool{New: func() any { return new(attempt) }}
)

// attack is a flow of HTTP requests. vegeta paces them, builds each from a target, and returns each response as a
// Result. The attack is its transport, because net/http's would resend a request that dies on a reused connection.
type attack struct {
	*flow
	ctx context.Context // ends when requests in flight are to be abandoned

	mu sync.Mutex
	// attempts holds what a Result has no room for, such as the socket and the error's type, until the Result comes.
	attempts map[uint64]*attempt
}

// runAttack returns when every scheduled request has reached the sink.
func (f *flow) runAttack(ctx context.Context) {
	defer f.client.close()
	a := &attack{flow: f, ctx: ctx, attempts: map[uint64]*attempt{}}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	attacker := vegeta.NewAttacker(
		vegeta.Client(&http.Client{Transport: a, CheckRedirect: noRedirects}),
		vegeta.Workers(1),
		vegeta.MaxWorkers(uint64(f.maxInFlight)+sinkBacklog),
	)
	targeter := vegeta.NewStaticTargeter(f.schedule.share.targets(f.client.targets)...)
	ended := attacker.Attack(targeter, f.schedule, 0, "")
	// Decoding and matching a large body takes milliseconds, so every core may be needed for it.
	var recorders sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		recorders.Go(func() {
			for result := range ended {
				a.record(result)
			}
		})
	}
	recorders.Wait()
}

// RoundTrip sends one request, at most once.
func (a *attack) RoundTrip(request *http.Request) (*http.Response, error) {
	hit, _ := strconv.ParseUint(request.Header.Get(seqHeader), 10, 64) // vegeta wrote it
	delete(request.Header, seqHeader)
	sent := spareAttempts.Get().(*attempt)
	sent.request = request
	a.mu.Lock()
	a.attempts[hit] = sent
	a.mu.Unlock()

	if !a.admit(a.ctx, hit, &sent.sample) {
		return nil, errUnsent
	}
	defer a.inFlight.Add(-1)
	response, err := a.client.send(a.ctx, sent)
	if err == nil && response.StatusCode/100 == 3 {
		escapeBadLocation(response.Header)
	}
	return response, err
}

// escapeBadLocation keeps a redirect's status: http.Client drops a response whose Location does not parse.
func escapeBadLocation(header http.Header) {
	location := header.Get("Location")
	if _, err := url.Parse(location); err != nil {
		header.Set("Location", url.QueryEscape(location))
	}
}

func (a *attack) record(result *vegeta.Result) {
	a.mu.Lock()
	sent := a.attempts[result.Seq]
	delete(a.attempts, result.Seq)
	a.mu.Unlock()

	if sent.sample.Class != results.Unsent {
		a.client.classify(sent, result)
	}
	sent.sample.Conn = a.schedule.share.conn(sent.sample.Conn)
	a.finish(&sent.sample, sent.socket, sent.response.ended.Sub(a.schedule.start))
	*sent = attempt{}
	spareAttempts.Put(sent)
}
