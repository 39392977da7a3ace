package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
)

var (
	midflight = flag.String("midflight", "../../bin/midflight", "the command to measure")
	vegetaBin = flag.String("vegeta", "vegeta", "stock vegeta v12")
	wrk       = flag.String("wrk", "wrk", "wrk")
)

// rows are the table that ends the output.
var rows []string

func TestMain(m *testing.M) {
	if mode := os.Getenv(serverMode); mode != "" {
		fmt.Fprintln(os.Stderr, serve(mode))
		os.Exit(1)
	}
	code := m.Run()
	if len(rows) > 0 {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		for _, row := range append([]string{"\nmeasure\tmidflight\tvegeta, or by hand\twrk\ttarget\t"}, rows...) {
			fmt.Fprintln(table, row)
		}
		table.Flush()
	}
	os.Exit(code)
}

// row is one measure. Any cell may be empty.
type row struct {
	measure, ours, baseline, wrk, target string
	met                                  bool
}

// add puts the row in the table, and fails the benchmark if the row has a target that was missed.
func (r row) add(b testing.TB) {
	b.Helper()
	outcome := ""
	switch {
	case r.target == "":
	case r.met:
		outcome = "met"
	default:
		outcome = "MISSED"
		b.Errorf("%s: %s misses the target (%s)", r.measure, r.ours, r.target)
	}
	rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s", r.measure, r.ours, r.baseline, r.wrk, r.target, outcome))
}

// failureRecorder notes a failure without failing the test.
type failureRecorder struct {
	testing.TB
	failed bool
}

func (f *failureRecorder) Errorf(string, ...any) { f.failed = true }

func TestOnlyAMissedTargetFails(t *testing.T) {
	t.Cleanup(func() { rows = nil })
	for r, want := range map[row]bool{{target: "at most 1"}: true, {target: "at most 1", met: true}: false, {}: false} {
		recorder := &failureRecorder{TB: t}
		r.add(recorder)
		if recorder.failed != want {
			t.Errorf("%+v: failed is %t, want %t", r, recorder.failed, want)
		}
	}
}

// rounds is how often a measure is taken. The tools take turns, so that a noisy stretch falls on both.
const rounds = 3

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func spread(format string, values []float64) string {
	return fmt.Sprintf(format+" ("+format+" to "+format+")", median(values), slices.Min(values), slices.Max(values))
}
