package clusters

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestParseConntrack(t *testing.T) {
	const prefix = "    [NEW] tcp      6 120 SYN_SENT "
	for _, c := range []struct{ sent, replied, want string }{
		{
			"src=172.18.0.1 dst=172.18.0.2 sport=50412 dport=30011", "src=10.244.3.5 dst=172.18.0.2 sport=8080 dport=2291",
			"{172.18.0.1:50412 172.18.0.2:30011 10.244.3.5:8080}",
		},
		{
			"src=fc00::1 dst=fc00::2 sport=1 dport=2", "src=fd00::5 dst=fc00::2 sport=3 dport=4 mark=0",
			"{[fc00::1]:1 [fc00::2]:2 [fd00::5]:3}",
		},
		{"src=1.1.1.1 dst=2.2.2.2 sport=1 dport=2", "src=3.3", ""},
		{"src=1.1.1.1 dst=2.2.2.2 sport=70000 dport=2", "src=3.3.3.3 dst=1.1.1.1 sport=3 dport=4", ""},
		{"", "", ""},
	} {
		line := prefix + c.sent + " [UNREPLIED] " + c.replied
		if got, ok := parseConntrack(line); ok != (c.want != "") || (ok && fmt.Sprint(got) != c.want) {
			t.Errorf("%q: got %v, %t", line, got, ok)
		}
	}
}

func TestPressure(t *testing.T) {
	const cpus = "cpu0 0\ncpu1 0\n"
	before := "/proc/uptime\n100.00 5.0\n/proc/stat\ncpu  100 0 100 700 100 0 0 0 50 0\n" + cpus + "procs_running 1\n"
	after := "/proc/uptime\n102.00 6.0\n/proc/stat\ncpu  300 0 180 780 120 0 10 10 250 0\n" + cpus + "procs_running 4\n"
	psi := func(file string, total int) string {
		return fmt.Sprintf("%s\nsome avg10=1.00 total=%d\nfull avg10=0.00 total=7\n", file, total)
	}
	for name, test := range map[string]struct {
		before, after string
		cgroup        bool
		busy, stalled float64
	}{
		"host":             {psi(hostPressureFile, 0), psi(hostPressureFile, 500000), false, 0.75, 0.25},
		"host with no PSI": {"", "", false, 0.75, -1},
		"cgroup v1": {
			cgroup1UsageFile + "\n1000000000\n" + cgroup2UsageFile + "\n\n",
			cgroup1UsageFile + "\n2000000000\n", true, 0.25, -1,
		},
		"cgroup v2": {
			cgroup2UsageFile + "\nusage_usec 0\nuser_usec 0\n" + psi(cgroup2PressureFile, 0),
			cgroup2UsageFile + "\nusage_usec 2000000\nuser_usec 5\n" + psi(cgroup2PressureFile, 200000), true, 0.5, 0.1,
		},
	} {
		var readings []cpuCounters
		feed := collectFiles(func(files map[string]string) { readings = append(readings, parseCounters(files, test.cgroup)) })
		for line := range strings.SplitSeq(before+test.before+".\n"+after+test.after+".", "\n") {
			feed(line)
		}
		got, ok := readings[1].since(readings[0])
		stalled := -1.0
		if got.Stalled != nil {
			stalled = *got.Stalled
		}
		if !ok || math.Abs(got.Busy-test.busy) > 1e-9 || math.Abs(stalled-test.stalled) > 1e-9 || got.Runnable != 1.5 {
			t.Errorf("%s: got %+v, stalled %v, %t", name, got, stalled, ok)
		}
		if _, ok := readings[1].since(parseCounters(nil, test.cgroup)); ok {
			t.Errorf("%s: a reading was made up from missing files", name)
		}
	}
}

func TestNodePortsTakeTurns(t *testing.T) {
	if ports := nodePorts(5); ports[0] != 30016 || ports[len(ports)-2] != 30015 || ports[len(ports)-1] != 0 {
		t.Errorf("got %v", ports)
	}
}
