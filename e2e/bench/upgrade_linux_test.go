package bench

import (
	"os/exec"
	"testing"

	"github.com/midflight-dev/midflight/clusters"
)

// It times the whole command, from building the images to the namespace being gone.
func BenchmarkSoundUpgrade(b *testing.B) {
	cluster, err := clusters.Create(b.Context(), clusters.Config{})
	if err != nil {
		b.Fatal(err)
	}
	defer func() {
		if err := cluster.Delete(); err != nil {
			b.Error(err)
		}
	}()
	var seconds []float64
	for range 1 + 5 {
		took, err := measure(exec.CommandContext(b.Context(), *midflight,
			"run", "builtin:reference", "--leg", "sound", "--kubeconfig", cluster.Kubeconfig(), "--out", b.TempDir()))
		if err != nil {
			b.Fatal(err)
		}
		seconds = append(seconds, took.wall.Seconds())
	}
	seconds = seconds[1:] // the first fills Go's build cache
	b.ReportMetric(median(seconds), "s/upgrade")
	row{
		measure: "seconds for a sound upgrade", ours: spread("%.1f", seconds),
		target: "at most 25", met: median(seconds) <= 25,
	}.add(b)
}
