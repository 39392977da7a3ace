package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/midflight-dev/midflight/clusters"
)

// oneUpgrade is the sound leg of builtin:reference, with no restart.
const oneUpgrade = `
dir: builtin:reference
charts: ./charts
to: latest
images: [{name: "midflight.local/shop:${{ appVersion }}", go: ./app, env: {VERSION: "${{ appVersion }}"}}]
targets: [web:80/]
timing: {baseline: 3s, settle: 3s}
path: [upgrade]
`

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
	scenario := filepath.Join(b.TempDir(), "upgrade.yaml")
	if err := os.WriteFile(scenario, []byte(oneUpgrade), 0o600); err != nil {
		b.Fatal(err)
	}
	var seconds []float64
	for range 1 + 5 {
		took, err := measure(exec.CommandContext(b.Context(), *midflight,
			"run", scenario, "--kubeconfig", cluster.Kubeconfig(), "--out", b.TempDir()))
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
