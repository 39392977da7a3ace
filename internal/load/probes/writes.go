package probes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

// Writes sends numbered writes, remembers which were acknowledged, and reads them back.
type Writes struct {
	Way
	Request traffic.Stream
	// ReadBack is a path that lists every write, or that gives the one of ${{ id }}.
	ReadBack string
	Prefix   string

	mu           sync.Mutex
	acknowledged []bool // by number
	// known is a write from before the load.
	known string
}

// Attempt sends one write, once.
func (w *Writes) Attempt(ctx context.Context, id string) results.Sample {
	sample := w.Send(ctx, requestFor(w.Request, id))
	sample.Latency = 0
	if number, err := strconv.Atoi(strings.TrimPrefix(id, w.Prefix)); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.acknowledged = append(w.acknowledged, make([]bool, max(0, number+1-len(w.acknowledged)))...)
		w.acknowledged[number] = sample.Class == results.OK
	}
	return sample
}

// Calibrate reads back a write from before the load, which proves that reading back works under the old release.
func (w *Writes) Calibrate(ctx context.Context, id string) error {
	client := w.client()
	defer client.CloseIdleConnections()
	w.known = id
	for {
		usual, err := w.usualMentions(ctx, client)
		if err == nil && usual.stored > usual.absent {
			return nil
		}
		if !waitToRetry(ctx) {
			return cmp.Or(err, fmt.Errorf("the write %s was acknowledged, and what readBack gives does not hold it", id))
		}
	}
}

// mentions is how often what is read back names a write. Each release has its own figures.
type mentions struct {
	// absent is for a write that was never made. A search page may still name it.
	absent int
	// stored is for a write that was stored once.
	stored int
}

func (w *Writes) usualMentions(ctx context.Context, client *http.Client) (usual mentions, err error) {
	count := func(id string) int {
		body, failure := w.read(ctx, client, id)
		err = cmp.Or(err, failure)
		return strings.Count(string(body), id)
	}
	if scenarios.HasID(w.ReadBack) {
		usual.absent = count(w.Prefix + "never-x")
	}
	usual.stored = count(w.known)
	return usual, err
}

// Audit reads every write back. A store gets as long as one request may take to catch up.
// A write that was not acknowledged may be there or not, but not twice.
func (w *Writes) Audit(ctx context.Context) (Audit, error) {
	client := w.client()
	defer client.CloseIdleConnections()
	catchingUp, cancel := context.WithTimeout(ctx, w.Request.Timeout)
	defer cancel()
	found := make([]int, len(w.acknowledged))
	for {
		usual, err := w.usualMentions(ctx, client)
		err = cmp.Or(err, w.countMentions(ctx, client, found, usual))
		audit := w.compare(found, usual)
		if (err == nil && len(audit.Lost) == 0) || !waitToRetry(catchingUp) {
			return audit, err
		}
	}
}

func (w *Writes) compare(found []int, usual mentions) (audit Audit) {
	knownIsThere := usual.stored > usual.absent
	if !knownIsThere {
		audit.Lost = []string{w.known}
	}
	for number, acknowledged := range w.acknowledged {
		if acknowledged {
			audit.Acknowledged++
		}
		id := w.Prefix + strconv.Itoa(number)
		if knownIsThere && found[number] > usual.stored {
			audit.Duplicated = append(audit.Duplicated, id)
		} else if acknowledged && found[number] <= usual.absent {
			audit.Lost = append(audit.Lost, id)
		}
	}
	return audit
}

// countMentions fills in how often each write is named. Writes that are read one by one are not read again once found.
func (w *Writes) countMentions(ctx context.Context, client *http.Client, found []int, usual mentions) error {
	ids := regexp.MustCompile(regexp.QuoteMeta(w.Prefix) + `(\d+)`)
	if !scenarios.HasID(w.ReadBack) {
		body, err := w.read(ctx, client, "")
		counts := countNumbers(ids, body)
		for number := range found {
			found[number] = counts[number]
		}
		return err
	}
	for number := range found {
		if found[number] > usual.absent {
			continue
		}
		body, err := w.read(ctx, client, w.Prefix+strconv.Itoa(number))
		found[number] = countNumbers(ids, body)[number]
		if err != nil {
			return err
		}
	}
	return nil
}

func countNumbers(ids *regexp.Regexp, body []byte) map[int]int {
	counts := map[int]int{}
	for _, match := range ids.FindAllSubmatch(body, -1) {
		if number, err := strconv.Atoi(string(match[1])); err == nil {
			counts[number]++
		}
	}
	return counts
}

func (w *Writes) client() *http.Client {
	config, _ := w.Request.TLS.Config() // the plan has checked it
	dial := func(ctx context.Context, network, inURL string) (net.Conn, error) {
		return w.Dial(ctx, network, cmp.Or(w.Request.Address, inURL))
	}
	return &http.Client{
		Timeout:       w.Request.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     &http.Transport{TLSClientConfig: config, DialContext: dial},
	}
}

const largestReadBack = 256 << 20

// read returns nothing for a single write that is not found.
func (w *Writes) read(ctx context.Context, client *http.Client, id string) ([]byte, error) {
	written := requestFor(w.Request, id)
	base, err := url.Parse(written.URL)
	if err != nil {
		return nil, err
	}
	address := base.Scheme + "://" + base.Host + scenarios.Expand(w.ReadBack, withID(id))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = written.Header.Clone(), cmp.Or(written.Header.Get("Host"), base.Host)
	// The transport decodes a response only if it chose the encoding itself.
	request.Header.Del("Accept-Encoding")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestReadBack+1))
	switch {
	case response.StatusCode == http.StatusNotFound && scenarios.HasID(w.ReadBack):
		return nil, nil
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("readBack answered %s", response.Status)
	case len(body) > largestReadBack:
		return nil, fmt.Errorf("readBack gives over %d MiB; read each write by its ${{ id }}", largestReadBack>>20)
	}
	return body, err
}
