package report

import (
	"archive/zip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// FuzzRunDirectory takes whatever opens through the verdict and every report. The samples are given as one block,
// since a checksum would stop every change to them at the door.
func FuzzRunDirectory(f *testing.F) {
	for _, seed := range recordedRuns(f) {
		f.Add(seed.run, seed.events, seed.block)
	}
	f.Fuzz(throughEveryReport)
}

func throughEveryReport(t *testing.T, run, events, block []byte) {
	samples := binary.LittleEndian.AppendUint32(nil, uint32(len(block)))
	samples = append(binary.LittleEndian.AppendUint32(samples, crc32.ChecksumIEEE(block)), block...)
	dir, err := results.OpenFS(fstest.MapFS{
		"run.json": {Data: run}, "events.jsonl": {Data: events}, "samples.bin": {Data: samples},
	})
	if err != nil {
		return
	}
	j := judge.Judge(dir)
	if j.Result.Verdict == results.Pass && (dir.Damage != nil || total(&j.Result).Unsent > 0) {
		t.Errorf("it passes, damaged or with requests unsent: %v", dir.Damage)
	}
	for _, write := range []func(io.Writer, *judge.Judgement) error{JSON, HTML, Timeline} {
		if err := write(io.Discard, j); err != nil {
			t.Error(err)
		}
	}
	_, _ = Vegeta(io.Discard, j), HistogramLog(io.Discard, j) // these two refuse samples that are damaged
	if Markdown(io.Discard, j) != nil || JUnit(io.Discard, j) != nil || Terminal(io.Discard, j, Style{}) != nil ||
		Compare(io.Discard, j, j) != nil {
		t.Error("a report could not be written")
	}
}

type seed struct{ run, events, block []byte }

func recordedRuns(t testing.TB) (seeds []seed) {
	paths, err := filepath.Glob("../judge/testdata/v*/*.zip")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no recorded runs: ", err)
	}
	for _, path := range paths {
		archive, err := zip.OpenReader(path)
		if err != nil {
			t.Fatal(err)
		}
		seeds = append(seeds, seedOf(t, archive))
		archive.Close()
	}
	return seeds
}

// seedOf keeps a run's failures, and some of the rest.
func seedOf(t testing.TB, files fs.FS) seed {
	dir, err := results.OpenFS(files)
	if err != nil {
		t.Fatal(err)
	}
	var kept results.Batch
	if err := dir.Samples(func(s *results.Sample) {
		if (s.Failed() && s.Seq%4 == 0) || s.Seq%50 == 0 {
			kept = append(kept, *s)
		}
	}); err != nil {
		t.Fatal(err)
	}
	block, _ := kept.MarshalBinary()
	run, _ := fs.ReadFile(files, "run.json")
	events, _ := fs.ReadFile(files, "events.jsonl")
	return seed{run, events, block[1:]} // a batch starts with its number of streams
}
