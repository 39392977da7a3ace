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

// Calibrate reads back a write that was made before the load, which proves that reading back works under the old release.
func (w *Writes) Calibrate(ctx context.Context, id string) error {
	client := w.client()
	defer client.CloseIdleConnections()
	for w.known = id; ; {
		echoes, stored, err := w.mentions(ctx, client)
		if err == nil && stored > echoes {
			return nil
		}
		if !pause(ctx) {
			return cmp.Or(err, fmt.Errorf("the write %s was acknowledged, and what readBack gives does not hold it", id))
		}
	}
}

// mentions is how often what is read back names a write that was never made, as a search may, and one that was made once.
// Each release has its own.
func (w *Writes) mentions(ctx context.Context, client *http.Client) (echoes, stored int, err error) {
	count := func(id string) int {
		body, failure := w.read(ctx, client, id)
		err = cmp.Or(err, failure)
		return strings.Count(string(body), id)
	}
	if scenarios.HasID(w.ReadBack) {
		echoes = count(w.Prefix + "never-x")
	}
	stored = count(w.known)
	return echoes, stored, err
}

// Audit is what reading back found.
type Audit struct {
	Acknowledged     int
	Lost, Duplicated []string
}

// Audit reads every write back. A store gets as long as one request may take to catch up.
// A write that was not acknowledged may be there or not, but not twice.
func (w *Writes) Audit(ctx context.Context) (Audit, error) {
	client := w.client()
	defer client.CloseIdleConnections()
	patience, cancel := context.WithTimeout(ctx, w.Request.Timeout)
	defer cancel()
	found := make([]int, len(w.acknowledged))
	for {
		echoes, once, err := w.mentions(ctx, client)
		err = cmp.Or(err, w.count(ctx, client, found, echoes))
		var audit Audit
		for number, acknowledged := range w.acknowledged {
			if acknowledged {
				audit.Acknowledged++
			}
			if id := w.Prefix + strconv.Itoa(number); once > echoes && found[number] > once {
				audit.Duplicated = append(audit.Duplicated, id)
			} else if acknowledged && found[number] <= echoes {
				audit.Lost = append(audit.Lost, id)
			}
		}
		if once <= echoes {
			audit.Lost = append([]string{w.known}, audit.Lost...)
		}
		if (err == nil && len(audit.Lost) == 0) || !pause(patience) {
			return audit, err
		}
	}
}

// count fills in how often each write is mentioned.
func (w *Writes) count(ctx context.Context, client *http.Client, found []int, echoes int) error {
	ids := regexp.MustCompile(regexp.QuoteMeta(w.Prefix) + `(\d+)`)
	tally := func(id string, wanted func(number int) bool) error {
		body, err := w.read(ctx, client, id)
		for _, match := range ids.FindAllSubmatch(body, -1) {
			if number, err := strconv.Atoi(string(match[1])); err == nil && number < len(found) && wanted(number) {
				found[number]++
			}
		}
		return err
	}
	if !scenarios.HasID(w.ReadBack) {
		clear(found)
		return tally("", func(int) bool { return true })
	}
	for number := range found {
		if found[number] > echoes {
			continue
		}
		found[number] = 0
		if err := tally(w.Prefix+strconv.Itoa(number), func(other int) bool { return other == number }); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writes) client() *http.Client {
	config, _ := w.Request.TLS.Config() // the plan has checked it
	return &http.Client{
		Timeout:       w.Request.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{TLSClientConfig: config, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return w.Dial(ctx, network, w.Request.Address)
		}},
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
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.Scheme+"://"+base.Host+scenarios.Expand(w.ReadBack, withID(id)), nil)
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
	switch body, err := io.ReadAll(io.LimitReader(response.Body, largestReadBack+1)); {
	case response.StatusCode == http.StatusNotFound && scenarios.HasID(w.ReadBack):
		return nil, nil
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("readBack answered %s", response.Status)
	case len(body) > largestReadBack:
		return nil, fmt.Errorf("readBack gives over %d MiB; read each write by its ${{ id }}", largestReadBack>>20)
	default:
		return body, err
	}
}

// Findings tells of an audit.
func (a Audit) Findings(probe string) []results.Finding {
	var findings []results.Finding
	add := func(check string, ids []string, what, fix string) {
		if len(ids) > 0 {
			findings = append(findings, results.Finding{Check: check, Severity: results.SeverityError, Object: "Probe/" + probe, Fix: fix,
				Message: fmt.Sprintf("Of %d that were acknowledged, %s %s. The first: %s.", a.Acknowledged, counted(len(ids)), what, strings.Join(ids[:min(len(ids), 5)], ", "))})
		}
	}
	add("write-lost", a.Lost, "could not be read back", "Answer only once a write is stored.")
	add("write-duplicated", a.Duplicated, "went out once and came back more often", "Make what retries or replays a write idempotent.")
	if len(findings) == 0 {
		findings = append(findings, results.Finding{Check: "writes-kept", Severity: results.SeverityInfo, Object: "Probe/" + probe,
			Message: fmt.Sprintf("All %d acknowledged writes were read back, once each.", a.Acknowledged)})
	}
	return findings
}

func counted(writes int) string {
	if writes == 1 {
		return "1 write"
	}
	return fmt.Sprintf("%d writes", writes)
}
