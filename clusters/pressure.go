package clusters

import (
	"context"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/results"
)

const (
	uptimeFile       = "/proc/uptime"
	statFile         = "/proc/stat"
	hostPressureFile = "/proc/pressure/cpu"
	// A node has a cgroup namespace of its own, so the root of its tree is the whole node.
	cgroup1UsageFile    = "/sys/fs/cgroup/cpuacct/cpuacct.usage"
	cgroup2UsageFile    = "/sys/fs/cgroup/cpu.stat"
	cgroup2PressureFile = "/sys/fs/cgroup/cpu.pressure"
)

// pressureScript prints the files for each line of input, starting no process.
// Each begins with its path, and "." ends the set.
const pressureScript = `
while read -r _; do
  for file in ` + uptimeFile + " " + statFile + " " +
	cgroup1UsageFile + " " + cgroup2UsageFile + " " + cgroup2PressureFile + `; do
    text=
    IFS= read -r -d '' text 2>/dev/null <"$file"
    printf '%s\n%s\n' "$file" "$text"
  done
  echo .
done
`

// WatchPressure reports, once a second and one call at a time, on the CPUs of each kind node and, on Linux, of this
// host. A node's Busy is its own share of the machine, and its Runnable is the machine's.
// No call is made after stop returns.
func (c *Cluster) WatchPressure(ctx context.Context, report func(results.Pressure)) (stop func()) {
	var delivery sync.Mutex
	meter := func(source string) func(map[string]string) {
		var previous cpuCounters
		return func(files map[string]string) {
			now := parseCounters(files, source != "host")
			if pressure, ok := now.since(previous); ok {
				pressure.Source = source
				delivery.Lock()
				defer delivery.Unlock()
				report(pressure)
			}
			previous = now
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() {
		host := meter("host")
		everySecond(ctx, func() { host(readFiles(uptimeFile, statFile, hostPressureFile)) })
	})
	for _, node := range c.nodeNames() {
		group.Go(func() {
			// Pressure is only context: a node that cannot be read goes without.
			if s, err := c.engine.startSession(node, pressureScript, collectFiles(meter(node))); err == nil {
				everySecond(ctx, func() { s.send("") })
				s.close()
			}
		})
	}
	return func() {
		cancel()
		group.Wait()
	}
}

func everySecond(ctx context.Context, do func()) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		do()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func readFiles(paths ...string) map[string]string {
	files := map[string]string{}
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil {
			files[path] = string(text)
		}
	}
	return files
}

// collectFiles turns the lines of pressureScript back into sets of files.
func collectFiles(onSet func(map[string]string)) func(line string) {
	files, path := map[string]string{}, ""
	return func(line string) {
		switch {
		case line == ".":
			onSet(files)
			files = map[string]string{}
		case strings.HasPrefix(line, "/"):
			path = line
		case line != "":
			files[path] += line + "\n"
		}
	}
}

// cpuCounters are running totals. Uptime and stalled are seconds; busy and capacity share a unit.
type cpuCounters struct {
	valid, hasStalled               bool
	uptime, busy, capacity, stalled float64
	runnable                        float64
}

func parseCounters(files map[string]string, ofCgroup bool) cpuCounters {
	var c cpuCounters
	var cpus float64
	for line := range strings.Lines(files[statFile]) {
		if strings.HasPrefix(line, "cpu") && !strings.HasPrefix(line, "cpu ") {
			cpus++
		}
	}
	c.uptime, c.valid = numberAfter(files[uptimeFile], "")
	if cpus == 0 || !c.valid {
		return cpuCounters{}
	}
	running, _ := numberAfter(files[statFile], "procs_running")
	c.runnable = max(running-1, 0) / cpus // less the reader itself

	pressureFile := hostPressureFile
	if ofCgroup {
		pressureFile = cgroup2PressureFile
		c.capacity = c.uptime * cpus
		c.busy, c.valid = cgroupSeconds(files)
	} else {
		c.busy, c.capacity = machineTicks(files[statFile])
	}
	c.stalled, c.hasStalled = numberAfter(files[pressureFile], "total=") // the first line is "some"
	c.stalled /= 1e6
	return c
}

func cgroupSeconds(files map[string]string) (float64, bool) {
	if microseconds, ok := numberAfter(files[cgroup2UsageFile], "usage_usec"); ok {
		return microseconds / 1e6, true
	}
	nanoseconds, ok := numberAfter(files[cgroup1UsageFile], "")
	return nanoseconds / 1e9, ok
}

// machineTicks adds up user, nice, system, idle, iowait, irq, softirq and steal. Guest time is within the first two.
func machineTicks(stat string) (busy, total float64) {
	const idle, iowait, steal = 4, 5, 8
	first, _, _ := strings.Cut(stat, "\n")
	fields := strings.Fields(first)
	for column := 1; column < len(fields) && column <= steal; column++ {
		ticks, _ := numberAfter(fields[column], "")
		total += ticks
		if column != idle && column != iowait {
			busy += ticks
		}
	}
	return busy, total
}

func numberAfter(text, label string) (float64, bool) {
	_, rest, _ := strings.Cut(text, label)
	for field := range strings.FieldsSeq(rest) {
		number, err := strconv.ParseFloat(field, 64)
		return number, err == nil
	}
	return 0, false
}

// shortestSpan keeps out readings that a stall has bunched together, since the counters move in steps of 10 ms.
const shortestSpan = 0.2

func (c cpuCounters) since(before cpuCounters) (results.Pressure, bool) {
	span := c.uptime - before.uptime
	if !c.valid || !before.valid || span < shortestSpan || c.capacity <= before.capacity {
		return results.Pressure{}, false
	}
	share := func(part, whole float64) float64 { return min(max(part/whole, 0), 1) }
	pressure := results.Pressure{Busy: share(c.busy-before.busy, c.capacity-before.capacity), Runnable: c.runnable}
	if c.hasStalled && before.hasStalled {
		pressure.Stalled = new(share(c.stalled-before.stalled, span))
	}
	return pressure, true
}
