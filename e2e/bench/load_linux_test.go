package bench

import (
	"fmt"
	"math"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/midflight-dev/midflight/traffic"
)

func (load loadSpec) requests() float64 { return float64(load.rate) * load.length.Seconds() }

func (a measured) microsecondsEach() float64 { return float64(a.cpu.Microseconds()) / float64(a.ok) }
func (a measured) bytesEach() float64        { return float64(a.bytes) / float64(a.ok+a.failed) }

func BenchmarkCPUAndDisk(b *testing.B) {
	load := loadSpec{url: startServer(b, answers), rate: 5000, length: 15 * time.Second, timeout: 10 * time.Second}
	var cpu, disk [2][]float64
	for range rounds {
		for i, tool := range []tool{runMidflight, runVegeta} {
			a := tool.run(b, load)
			if a.failed+a.unsent > 0 || float64(a.ok) < 0.99*load.requests() {
				b.Fatalf("tool %d did not hold the rate: %d ok, %d failed", i, a.ok, a.failed)
			}
			cpu[i], disk[i] = append(cpu[i], a.microsecondsEach()), append(disk[i], a.bytesEach())
		}
	}
	ratio := median(cpu[0]) / median(cpu[1])
	b.ReportMetric(ratio, "cpu/vegeta")
	b.ReportMetric(median(disk[0]), "disk-B/request")
	flatOut := tool(runWrk).run(b, loadSpec{url: load.url, length: 5 * time.Second})
	row{
		"CPU µs a request at 5,000/s", spread("%.1f", cpu[0]), spread("%.1f", cpu[1]),
		fmt.Sprintf("%.1f, flat out", flatOut.microsecondsEach()),
		fmt.Sprintf("%.2f× is at most 0.5×", ratio), ratio <= 0.5,
	}.add(b)
	row{
		"disk bytes a request", spread("%.1f", disk[0]), spread("%.0f", disk[1]), "", "at most 16", median(disk[0]) <= 16,
	}.add(b)
}

// highestRate bisects to within 3%. A rate is held if all are sent, none fail, and 99% of what it asks for end on time.
func highestRate(b *testing.B, generator tool, load loadSpec, most float64) float64 {
	held, missed := 1000.0, min(most, traffic.HighestRate)
	for missed/held > 1.03 {
		// A new port, since the sockets that an overload leaves in TIME_WAIT would slow the next trial's dials.
		load.url, load.rate = startServer(b, answers), int(math.Sqrt(held*missed))
		if a := generator.run(b, load); a.failed+a.unsent == 0 && float64(a.onTime) >= 0.99*load.requests() {
			held = float64(load.rate)
		} else {
			missed = float64(load.rate)
		}
	}
	if held == 1000 {
		b.Fatal("no rate was held")
	}
	return held
}

func BenchmarkHighestRate(b *testing.B) {
	load := loadSpec{url: startServer(b, answers), length: 3 * time.Second, timeout: 2 * time.Second, flatOut: true}
	var mine, theirs, top []float64
	for range rounds {
		most := float64(tool(runWrk).run(b, load).ok) / load.length.Seconds()
		top = append(top, most)
		mine = append(mine, highestRate(b, runMidflight, load, most))
		theirs = append(theirs, highestRate(b, runVegeta, load, most))
	}
	ratio := median(mine) / median(theirs)
	b.ReportMetric(ratio, "rate/vegeta")
	row{
		"highest rate held", spread("%.0f", mine), spread("%.0f", theirs), spread("%.0f", top),
		fmt.Sprintf("%.2f× is at least 1.25×", ratio), ratio >= 1.25,
	}.add(b)
}

// shortAndLong runs a tool for a length of time, and then for ten times as long.
func shortAndLong(b *testing.B, generator tool, mode, url string, once time.Duration) (runs [2]measured, err error) {
	for i, length := range []time.Duration{once, 10 * once} {
		load := loadSpec{url: url, rate: 1000, length: length, timeout: 2 * time.Second, hangs: mode == hangs}
		a, err := generator(b, load)
		if err != nil {
			return runs, err
		}
		wrongOutcome := (mode == answers && a.failed > 0) || (mode != answers && a.ok > 0)
		if wrongOutcome || float64(a.ok+a.failed) < 0.99*load.requests() {
			return runs, fmt.Errorf("the load on %s was not as asked: %d ok, %d failed, %d unsent",
				url, a.ok, a.failed, a.unsent)
		}
		runs[i] = a
	}
	return runs, nil
}

func BenchmarkMemory(b *testing.B) {
	for _, mode := range []string{answers, fails, hangs} {
		b.Run(mode, func(b *testing.B) {
			var peaks [2][2]measured
			// Go's collector takes some six cycles to find its pace, and with thousands of requests held they are 5 s apart.
			once := 8 * time.Second
			if mode == hangs {
				once = 40 * time.Second
			}
			// Together, since they do not compete for memory and leave most of the core idle.
			var both errgroup.Group
			for i, generator := range []tool{runMidflight, runVegeta} {
				url := startServer(b, mode)
				both.Go(func() (err error) {
					peaks[i], err = shortAndLong(b, generator, mode, url, once)
					return err
				})
			}
			if err := both.Wait(); err != nil {
				b.Fatal(err)
			}
			growth := peaks[0][1].peakMB/peaks[0][0].peakMB - 1
			b.ReportMetric(100*growth, "%-growth")
			cell := func(p [2]measured) string { return fmt.Sprintf("%.1f, then %.1f", p[0].peakMB, p[1].peakMB) }
			row{
				"peak MB at 1× and 10×, target " + mode, cell(peaks[0]), cell(peaks[1]), "",
				fmt.Sprintf("%+.1f%% is within 10%%", 100*growth), growth <= 0.1,
			}.add(b)
			if mode == fails {
				row{
					measure:  "disk bytes a request that fails",
					ours:     fmt.Sprintf("%.1f", peaks[0][1].bytesEach()),
					baseline: fmt.Sprintf("%.0f", peaks[1][1].bytesEach()),
				}.add(b)
			}
		})
	}
}
