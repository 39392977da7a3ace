package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// component is a Service and the Deployment behind it. Every component has the label "chart" alike.
const component = `
{{- range until (int .Values.components) }}
---
apiVersion: v1
kind: Service
metadata: {name: web-{{ . }}}
spec:
  selector: {chart: shop, component: web-{{ . }}}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web-{{ . }}}
spec:
  selector: {matchLabels: {chart: shop, component: web-{{ . }}}}
  template:
    metadata: {labels: {chart: shop, component: web-{{ . }}}}
    spec:
      containers:
        - name: web
          image: web-{{ . }}:1
          ports: [{name: http, containerPort: 8080}]
          livenessProbe: {httpGet: {path: /alive, port: http}}
{{- end }}
`

// growth is one way in which a project grows. Its usual size is that of a large real one.
type growth struct {
	name  string
	usual int
	// tested is the smaller of the sizes that the test compares, which must be quick under the race detector.
	tested int
	// project gives the number of the chart's components, and the scenario, which is empty for init.
	project func(size int) (components int, scenario string)
}

// listOf writes a YAML list with an item for each number.
func listOf(key, item string, size int) string {
	var text strings.Builder
	text.WriteString(key + ":\n")
	for i := range size {
		text.WriteString("  - " + strings.ReplaceAll(item, "#", fmt.Sprint(i)) + "\n")
	}
	return text.String()
}

var growths = []growth{
	{"init/services", 50, 25, func(size int) (int, string) { return size, "" }},
	{"plan/services", 50, 5, func(size int) (int, string) { return size, listOf("targets", "web-#:80/", size) }},
	{"plan/targets", 100, 50, func(size int) (int, string) { return 1, listOf("targets", "web-0:80/page/#", size) }},
	{"plan/streams", 100, 50, func(size int) (int, string) {
		return 1, listOf("streams", "{name: stream-#, target: web-0:80/}", size) +
			listOf("metrics", "{name: metric-#, streams: [stream-#], class: transport}", size)
	}},
	{"plan/unrendered", 50, 5, func(size int) (int, string) {
		return size, listOf("streams", "{target: made-#:80/, unrendered: true}", size)
	}},
	{"plan/legs", 20, 2, func(size int) (int, string) {
		return 5, "targets: [web-0:80/]\n" + listOf("legs", "{name: leg-#, values: {number: '#'}}", size)
	}},
}

// command writes the project, and returns a function that runs init or plan on it.
func (g growth) command(t testing.TB, size int) func() {
	components, scenario := g.project(size)
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "chart", "templates"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"chart/Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0}",
		"chart/values.yaml":        fmt.Sprint("components: ", components),
		"chart/templates/all.yaml": component,
		"scenario.yaml":            "from: ./chart\nto: ./chart\n" + scenario,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return func() {
		args := []string{"plan", filepath.Join(dir, "scenario.yaml")}
		if scenario == "" {
			args = []string{"init", filepath.Join(dir, "chart"), "--write", filepath.Join(t.TempDir(), "new.yaml")}
		}
		if code, _, stderr := midflight(t.Context(), args...); code != exitPass {
			t.Fatalf("exit %d: %s", code, stderr)
		}
	}
}

// Allocations stand for work here, since they do not depend on the machine's speed.
func TestInitAndPlanGrowInStepWithTheProject(t *testing.T) {
	for _, g := range growths {
		t.Run(g.name, func(t *testing.T) {
			allocations := func(size int) float64 {
				run := g.command(t, size)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				run()
				runtime.ReadMemStats(&after)
				return float64(after.Mallocs - before.Mallocs)
			}
			allocations(1) // what the process does only once is no part of either size
			if ratio := allocations(10*g.tested) / allocations(g.tested); ratio > 11 {
				t.Errorf("ten times the size takes %.1f times the allocations", ratio)
			}
		})
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, g := range growths {
		for _, times := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%dx", g.name, times), func(b *testing.B) {
				run := g.command(b, times*g.usual)
				before := cpuSoFar(b)
				for b.Loop() {
					run()
				}
				b.ReportMetric((cpuSoFar(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}

func cpuSoFar(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
