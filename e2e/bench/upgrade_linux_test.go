package bench

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/goimage"
	"github.com/midflight-dev/midflight/results"
)

var (
	helmBin    = flag.String("helm", "helm", "stock Helm 4")
	kubectlBin = flag.String("kubectl", "kubectl", "stock kubectl")
	kindBin    = flag.String("kind", "kind", "stock kind")
)

// The two releases are the sound reference chart, with one image under two names.
const (
	soundChart = "../../scenarios/reference/chart"
	oldImage   = "midflight.local/old"
	newImage   = "midflight.local/new"
	// soundScenario leaves the path, the rates and all timing at their defaults.
	soundScenario = `
from: {chart: %[1]q, values: {image: ` + oldImage + `}}
to: {chart: %[1]q, values: {image: ` + newImage + `}}
images: [%[2]q, %[3]q]
targets: [web:80/]
`
)

// upgradeBench does one upgrade both by midflight and by hand.
type upgradeBench struct {
	*testing.B
	scenario string
	archives []string
}

func newUpgradeBench(b *testing.B) upgradeBench {
	dir := b.TempDir()
	u := upgradeBench{B: b, scenario: filepath.Join(dir, "upgrade.yaml")}
	for _, image := range []string{oldImage, newImage} {
		archive := filepath.Join(dir, filepath.Base(image)+".tar")
		u.must(goimage.Build(b.Context(), soundChart+"/../app", image+":1.2.0", nil, archive))
		u.archives = append(u.archives, archive)
	}
	chart, err := filepath.Abs(soundChart)
	u.must(err)
	u.must(os.WriteFile(u.scenario, fmt.Appendf(nil, soundScenario, chart, u.archives[0], u.archives[1]), 0o600))
	return u
}

func (u upgradeBench) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u upgradeBench) run(program string, args ...string) cost {
	u.Helper()
	took, err := measure(exec.CommandContext(u.Context(), program, args...))
	u.must(err)
	return took
}

// undo takes no context, since the benchmark's has ended by the time that its clean-ups run.
func (u upgradeBench) undo(program string, args ...string) {
	if _, err := measure(exec.Command(program, args...)); err != nil {
		u.Error(err)
	}
}

func (u upgradeBench) byMidflight(flags ...string) profile {
	out := u.TempDir()
	took := u.run(*midflight, append([]string{"run", u.scenario, "--out", out}, flags...)...)
	dir, err := results.Open(out)
	u.must(err)
	return profileOf(dir.Events, took.wall)
}

// byHand installs, upgrades and restarts, and waits each time until the old pods are gone.
func (u upgradeBench) byHand(kubeconfig string) float64 {
	place := []string{"--kubeconfig", kubeconfig, "--namespace", uniqueName()}
	helm := func(args ...string) { u.run(*helmBin, append(args, place...)...) }
	kubectl := func(args ...string) string { return u.run(*kubectlBin, append(args, place...)...).output }
	replacePods := func(begin func()) {
		old := strings.Fields(kubectl("get", "pods", "--output", "name"))
		begin()
		kubectl("rollout", "status", "deployment/web")
		kubectl(append([]string{"wait", "--for", "delete"}, old...)...)
	}
	began := time.Now()
	helm("install", "shop", soundChart, "--create-namespace", "--wait", "--set", "image="+oldImage)
	replacePods(func() { helm("upgrade", "shop", soundChart, "--set", "image="+newImage) })
	replacePods(func() { kubectl("rollout", "restart", "deployment/web") })
	took := time.Since(began)
	kubectl("delete", "namespace", place[3])
	return took.Seconds()
}

// stockCluster makes a cluster as kind's manual does.
func (u upgradeBench) stockCluster() (kubeconfig string, seconds float64, remove func()) {
	name, kubeconfig := uniqueName(), filepath.Join(u.TempDir(), "kubeconfig")
	remove = func() { u.undo(*kindBin, "delete", "cluster", "--name", name, "--kubeconfig", kubeconfig) }
	u.Cleanup(remove)
	began := time.Now()
	u.run(*kindBin, "create", "cluster", "--name", name, "--kubeconfig", kubeconfig, "--wait", "5m",
		"--image="+os.Getenv("MIDFLIGHT_NODE_IMAGE"))
	for _, archive := range u.archives {
		u.run(*kindBin, "load", "image-archive", archive, "--name", name)
	}
	return kubeconfig, time.Since(began).Seconds(), remove
}

func uniqueName() string { return "bench-" + strings.ToLower(rand.Text()[:8]) }

// onKeptCluster leaves the machine to the next measure, since an idle cluster takes CPU too.
func (u upgradeBench) onKeptCluster() profile {
	name := uniqueName()
	u.run(*midflight, "cluster", "up", name)
	defer u.undo(*midflight, "cluster", "down", name)
	return u.byMidflight("--cluster", name)
}

func BenchmarkTimeToAVerdict(b *testing.B) {
	u := newUpgradeBench(b)
	var running, fromNothing profiles
	var runningByHand, fromNothingByHand []float64
	for range rounds {
		fromNothing, running = append(fromNothing, u.byMidflight()), append(running, u.onKeptCluster())
		kubeconfig, creating, remove := u.stockCluster()
		upgrading := u.byHand(kubeconfig)
		remove()
		runningByHand, fromNothingByHand = append(runningByHand, upgrading), append(fromNothingByHand, creating+upgrading)
	}
	compare := func(measure string, runs profiles, byHand []float64, most float64) {
		ours := runs.totals()
		ratio := median(ours) / median(byHand)
		row{
			measure: "seconds to a verdict " + measure, ours: spread("%.1f", ours), baseline: spread("%.1f", byHand),
			target: fmt.Sprintf("%.2f× is at most %.1f×", ratio, most), met: ratio <= most,
		}.add(b)
		for stage, name := range stageNames {
			row{measure: "  " + name, ours: spread("%.1f", runs.of(stage))}.add(b)
		}
	}
	compare("on a running cluster", running, runningByHand, 1.5)
	compare("from nothing", fromNothing, fromNothingByHand, 0.8)
}
