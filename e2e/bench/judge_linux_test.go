package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

// inFolder has a run made where a command can be pointed at it.
type inFolder struct {
	*testing.B
	path string
}

func (f inFolder) TempDir() string { return f.path }

// vegetaReport has vegeta report on the same requests, in its own binary format.
func vegetaReport(b *testing.B, run string) cost {
	file := filepath.Join(b.TempDir(), "results.bin")
	const export = `"$0" report "$1" --output vegeta | "$2" encode --to gob --output "$3"`
	_, err := measure(exec.CommandContext(b.Context(), "bash", "-o", "pipefail", "-c", export,
		*midflight, run, *vegetaBin, file))
	if err != nil {
		b.Fatal(err)
	}
	took, err := measure(exec.CommandContext(b.Context(), *vegetaBin, "report", file))
	if err := errors.Join(err, os.Remove(file)); err != nil {
		b.Fatal(err)
	}
	return took
}

// The run is made up, and is the hard case: nearly all of it is a roll, in which every request is looked at twice.
func BenchmarkJudgeAndReport(b *testing.B) {
	refuse := func(s *results.Sample) {
		if s.Due > maderun.UpgradeAt {
			s.Class, s.Status, s.Conn = results.Transport, 0, s.Seq+1
			s.Failure = results.Failure{
				Kind: results.Refused, Stage: results.Dialing, Detail: "connection refused",
				RequestID: fmt.Sprintf("%016x%016x", s.Stream, s.Seq),
			}
		}
	}
	for _, c := range []struct {
		name   string
		sample func(*results.Sample)
	}{{"some fail", nil}, {"all fail", refuse}} {
		b.Run(c.name, func(b *testing.B) {
			run := inFolder{b, b.TempDir()}
			var samples int64
			shape := maderun.Shape{Pods: 18, Turn: 50 * time.Second, Rate: 5000, Abrupt: true, Sample: c.sample}
			for _, stream := range maderun.Upgrade(run, shape).Result.Streams {
				samples += stream.Scheduled
			}
			if samples < 10_000_000 {
				b.Fatalf("the run has %d samples", samples)
			}
			baseline := vegetaReport(b, run.path)
			for _, args := range [][]string{{"judge", run.path}, {"report", run.path, "--output", "html"}} {
				took, err := measure(exec.CommandContext(b.Context(), *midflight, args...), 1)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(took.wall.Seconds(), args[0]+"-s")
				b.ReportMetric(took.peakMB, args[0]+"-MB")
				ratio := took.wall.Seconds() / baseline.wall.Seconds()
				row{
					measure:  fmt.Sprintf("%s on %.1f million samples, %s", args[0], float64(samples)/1e6, c.name),
					ours:     fmt.Sprintf("%.1f s, %.0f MB", took.wall.Seconds(), took.peakMB),
					baseline: fmt.Sprintf("%.1f s, %.0f MB", baseline.wall.Seconds(), baseline.peakMB),
					target:   fmt.Sprintf("%.2f× is at most 0.5×, in 256 MiB", ratio),
					met:      ratio <= 0.5 && took.peakMB*1e6 <= 256<<20,
				}.add(b)
			}
		})
	}
}
