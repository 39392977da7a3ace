package results

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/midflight-dev/midflight/internal/redact"
)

func randomSamples(seed uint64, count int) []Sample {
	random := rand.New(rand.NewPCG(seed, 0))
	micros := func(most int) time.Duration { return time.Duration(random.IntN(most)) * time.Microsecond }
	samples := make([]Sample, count)
	for i := range samples {
		s := Sample{
			Stream: random.IntN(2), Seq: uint64(i + random.IntN(3)), Due: time.Duration(i)*time.Millisecond + micros(9),
			Lag: micros(500), Queued: micros(2), Latency: micros(1e7),
			Class: classCodes[random.IntN(len(classCodes))], Status: random.IntN(3) * 250, Conn: random.Uint64N(9),
			Reused:  random.IntN(2) == 0,
			Backend: strings.Repeat("10.0.0.1", random.IntN(2)), Identity: fmt.Sprint("pod-", random.IntN(3)),
		}
		if s.Class != OK {
			s.Failure = Failure{Kind: Reset, Stage: Awaiting, Reason: "é\x00", Detail: "gone", RequestID: fmt.Sprint(i)}
		}
		samples[i] = s
	}
	return samples
}

func record(t testing.TB, samples []Sample) string {
	t.Helper()
	dir := t.TempDir()
	writer, err := Create(dir, Run{Streams: make([]Stream, 2)}, &redact.Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range samples {
		writer.Sample(&samples[i])
	}
	writer.Event(Event{Problem: &Problem{Message: "later"}})
	writer.Event(Event{At: 1, Phase: &Phase{Name: "earlier"}})
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return dir
}

func readAll(t *testing.T, path string) (*Dir, []Sample, error) {
	t.Helper()
	dir, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	var samples []Sample
	err = dir.Samples(func(s *Sample) { samples = append(samples, *s) })
	return dir, samples, err
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	want := randomSamples(1, 20_000)
	dir, got, err := readAll(t, record(t, want))
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("read %d samples of %d, or others: %v", len(got), len(want), err)
	}
	if e := dir.Events; dir.Damage != nil || len(e) != 3 || e[0].Phase == nil || e[2].End == nil {
		t.Errorf("the events are %+v: %v", e, dir.Damage)
	}
}

func TestDamageCostsOnlyWhatFollowsIt(t *testing.T) {
	want := randomSamples(2, 20_000)
	for name, damage := range map[string]func([]byte) []byte{
		"cut":     func(b []byte) []byte { return b[:len(b)-3] },
		"flipped": func(b []byte) []byte { b[len(b)-3] ^= 0x40; return b },
	} {
		path := record(t, want)
		for _, file := range []string{samplesFile, eventsFile} {
			content, err := os.ReadFile(filepath.Join(path, file))
			err = errors.Join(err, os.WriteFile(filepath.Join(path, file), damage(content), 0o600))
			if err != nil {
				t.Fatal(err)
			}
		}
		dir, got, err := readAll(t, path)
		if !errors.Is(err, ErrDamaged) || len(got) < len(want)*3/4 || !slices.Equal(got, want[:len(got)]) {
			t.Errorf("%s: read %d samples: %v", name, len(got), err)
		}
		if !errors.Is(dir.Damage, ErrDamaged) || len(dir.Events) != 2 {
			t.Errorf("%s: read %d events: %v", name, len(dir.Events), dir.Damage)
		}
	}
}

func TestARunIsNeverOverwritten(t *testing.T) {
	path := record(t, randomSamples(3, 5))
	if _, err := Create(path, Run{}, &redact.Secrets{}); err == nil || CheckFree(path) == nil ||
		!strings.Contains(err.Error(), "already holds a run") {
		t.Errorf("got %v", err)
	}
	if _, got, err := readAll(t, path); len(got) != 5 || err != nil {
		t.Errorf("%d samples are left: %v", len(got), err)
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	for want, files := range map[string]fstest.MapFS{
		"it has no run.json":   {},
		"format version is 99": {runFile: {Data: []byte(`{"formatVersion": 99}`)}},
		"reading run.json":     {runFile: {Data: []byte(`{`)}},
	} {
		if _, err := OpenFS(files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestASteadyStreamTakesUnder16BytesARequest(t *testing.T) {
	samples := randomSamples(4, 10_000)
	for i, s := range samples {
		samples[i] = Sample{
			Seq: uint64(i), Due: time.Duration(i) * 200 * time.Microsecond, Lag: s.Lag, Latency: s.Latency, Class: OK,
			Status: 200, Conn: s.Conn, Backend: s.Backend, Identity: s.Identity,
		}
	}
	info, err := os.Stat(filepath.Join(record(t, samples), samplesFile))
	if err != nil || info.Size() > 16*int64(len(samples)) {
		t.Errorf("%d samples take %d bytes: %v", len(samples), info.Size(), err)
	}
}

// FuzzBlock goes straight to the decoder, since the checksum would stop nearly every mutation of a file.
func FuzzBlock(f *testing.F) {
	encoder := newBlockEncoder(2)
	for _, s := range randomSamples(5, 20) {
		if err := encoder.add(&s); err != nil {
			f.Fatal(err)
		}
	}
	f.Add(encoder.buf)
	f.Fuzz(func(t *testing.T, block []byte) {
		decoder := blockDecoder{cursors: make([]cursor, 2)}
		_ = decoder.decode(block, func(s *Sample) {
			if _, known := classCode(s.Class); !known || s.Stream > 1 || s.Sent() < 0 || s.Done() < s.Due {
				t.Errorf("it decoded %+v", s)
			}
		})
	})
}
