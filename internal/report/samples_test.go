package report

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

func TestVegetaCountsAsTheLedgerDoes(t *testing.T) {
	j := loadOnly(t, 100, func(s *results.Sample) {
		switch s.Seq {
		case 0, 50:
			s.Class = results.Unsent
		case 1:
			s.Class, s.Failure.Kind = results.Unattributed, results.WrongBody
		case 2:
			s.Class, s.Status, s.Failure.Kind = results.Unattributed, 302, results.WrongStatus
		case 3:
			s.Class, s.Failure.Kind = results.Transport, results.Truncated
		case 4:
			s.Class, s.Status, s.Failure.Component = results.Platform, 503, "router"
		case 5:
			s.Status = 404 // what the stream expects
		}
	})
	decode := vegeta.DecoderFor(strings.NewReader(render(t, "vegeta", j)))
	var metrics vegeta.Metrics
	for seq := uint64(0); ; seq++ {
		var r vegeta.Result
		if err := decode(&r); errors.Is(err, io.EOF) {
			break
		} else if err != nil || r.Seq != seq || r.Attack != "web" {
			t.Fatalf("result %d is %+v: %v", seq, r, err)
		}
		if seq == 1 && (r.Headers.Get("Midflight-Status") != "302" ||
			!r.Timestamp.Equal(j.Dir.Run.Started.Add(20*time.Millisecond))) {
			t.Errorf("the redirect is %+v", r)
		}
		metrics.Add(&r)
	}
	metrics.Close()
	failures := []string{
		"unattributed: 200 with the wrong body", "unattributed: 302", "transport: truncated", "platform: 503 router",
	}
	if metrics.Requests != 98 || metrics.Success != 94.0/98 || metrics.Latencies.Max != 2*time.Millisecond ||
		!slices.Equal(metrics.Errors, failures) {
		t.Errorf("vegeta reports %+v", metrics)
	}
}

func TestSequenceLeavesNoGap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var q sequence
		sent := random.Perm(40)[:1+random.IntN(40)]
		for _, seq := range sent {
			q.add(uint64(seq))
		}
		q.number()
		slices.Sort(sent)
		for seq := range 41 {
			want, present := slices.BinarySearch(sent, seq)
			if got, counted := q.rank(uint64(seq)); counted != present || (present && got != uint64(want)) {
				t.Fatalf("%d has rank %d (%t) among %v", seq, got, counted, sent)
			}
		}
	}
}

func TestHistogramLog(t *testing.T) {
	j := maderun.Upgrade(t, maderun.Shape{
		Edit: func(run *results.Run) { run.Streams[0].Name, run.Streams[1].Name = "a,b", "a b" },
	})
	reader := hdrhistogram.NewHistogramLogReader(strings.NewReader(render(t, "hdr", j)))
	counts := map[string]int64{}
	for {
		interval, err := reader.NextIntervalHistogram()
		if err != nil {
			t.Fatal(err)
		}
		if interval == nil {
			break
		}
		if from := time.UnixMilli(interval.StartTimeMs()).Sub(j.Dir.Run.Started); counts[interval.Tag()] == 0 &&
			from.Round(10*time.Millisecond) != 10*time.Second {
			t.Errorf("the first interval begins at %s", from)
		}
		counts[interval.Tag()] += interval.TotalCount()
	}
	if !maps.Equal(counts, map[string]int64{"a_b": 1500, "a_b_1": 1500}) ||
		time.Duration(reader.RangeObservedMax()).Round(time.Millisecond) != 39*time.Millisecond {
		t.Errorf("counts %v, slowest %d ns", counts, reader.RangeObservedMax())
	}
}

func TestExportsSayThatSamplesAreDamaged(t *testing.T) {
	path := t.TempDir()
	w, err := results.Create(path, results.Run{Streams: []results.Stream{{Name: "web", Rate: 1}}}, &redact.Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	w.Sample(&results.Sample{Class: results.OK, Status: 200})
	closeErr := w.Close()
	samples, err := os.ReadFile(filepath.Join(path, "samples.bin"))
	if err := errors.Join(closeErr, err,
		os.WriteFile(filepath.Join(path, "samples.bin"), append(samples, 1), 0o644)); err != nil {
		t.Fatal(err)
	}
	dir, err := results.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"vegeta", "hdr"} {
		var out strings.Builder
		if err := formats[name](&out, judge.Judge(dir)); !errors.Is(err, results.ErrDamaged) ||
			!strings.Contains(out.String(), "web") {
			t.Errorf("%s wrote %q and returned %v", name, &out, err)
		}
	}
}

func TestADayIsBucketedFinelyAtItsIncidents(t *testing.T) {
	j := maderun.Upgrade(t, maderun.Shape{Abrupt: true, Turn: 6 * time.Hour, Rate: 1})
	for i, s := range streamSeries(j) {
		var due, failed int64
		for _, count := range s.Due {
			due += count
		}
		for _, loss := range s.Losses {
			failed += loss.Failed()
			if s.Edges[loss.Bucket+1]-s.Edges[loss.Bucket] != 2000 {
				t.Errorf("a failure is in a bucket from %d to %d ms", s.Edges[loss.Bucket], s.Edges[loss.Bucket+1])
			}
		}
		if want := j.Result.Streams[i]; due != want.Scheduled || failed != want.Failed() || (i == 1 && failed == 0) {
			t.Errorf("the buckets hold %d requests and %d failures, and the ledger %+v", due, failed, want.Ledger)
		}
		if len(s.Due) > evenBuckets+rollBuckets+incidentBuckets {
			t.Errorf("%d buckets", len(s.Due))
		}
	}
}

func TestBucketPercentiles(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var b bucket
	var exact []float64
	for range 1000 {
		latency := time.Duration(1+random.ExpFloat64()*50_000) * time.Microsecond
		b.add(&results.Sample{Class: results.OK, Latency: latency})
		b.add(&results.Sample{Class: results.Unsent})
		exact = append(exact, float64(latency.Microseconds()))
	}
	slices.Sort(exact)
	for _, percent := range []int64{50, 99} {
		if ratio := float64(b.percentile(percent)) / exact[percent*10-1]; ratio < 0.984 || ratio > 1.016 {
			t.Errorf("p%d is %.3f times the exact one", percent, ratio)
		}
	}
}

func TestPodBars(t *testing.T) {
	const s = time.Second
	pod := &timeline.PodLife{
		Pod: &results.Pod{}, Created: s, Deleted: 40 * s, Removed: 45 * s,
		ReadySpans: []timeline.Span{{From: 2 * s, To: 10 * s}, {From: 15 * s, To: 20 * s}, {From: 30 * s, To: 42 * s}},
		Exits:      []timeline.ContainerExit{{At: 11 * s, Crash: true}, {At: 44 * s}},
	}
	var got []string
	for _, b := range podBars(pod, time.Minute) {
		got = append(got, b.Kind+" "+humanize.Comma(b.From/1000)+"-"+humanize.Comma(b.To/1000))
	}
	want := "starting 1-2, ready 2-10, crashed 10-15, ready 15-20, unready 20-30, ready 30-40, " +
		"terminating 40-45, crash 11-11, exit 44-44"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestAnExcerptCentresOnTheIncident(t *testing.T) {
	reader := &logReader{started: time.Unix(0, 0)}
	var log strings.Builder
	for i := range 200 {
		log.WriteString(time.Unix(int64(i), 0).Format(time.RFC3339Nano) + " request-" + humanize.Comma(int64(i)) + "\n")
	}
	for want, in := range map[shown]results.Incident{"request-100": {Start: 100},
		"request-15": {Start: 100, RequestIDs: []string{"request-15"}}} {
		lines := reader.around(log.String(), &in)
		if len(lines) != excerptLines || lines[excerptLines/2].Text != want ||
			lines[excerptLines/2].Names != (in.RequestIDs != nil) {
			t.Errorf("want %s in the middle of %+v", want, lines)
		}
	}
}

func BenchmarkHTMLOfADay(b *testing.B) {
	j := maderun.Upgrade(b, maderun.Shape{Abrupt: true, Pods: 150, Turn: 570 * time.Second})
	b.ReportAllocs()
	var page strings.Builder
	for b.Loop() {
		page.Reset()
		if err := HTML(&page, j); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(total(&j.Result).Scheduled), "requests")
	b.ReportMetric(float64(page.Len()), "page-bytes")
}
