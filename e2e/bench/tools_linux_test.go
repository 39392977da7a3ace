package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/results"
)

// loadSpec is a load to put on a server.
type loadSpec struct {
	url            string
	rate           int
	length         time.Duration
	timeout        time.Duration
	flatOut, hangs bool
}

// connections bounds vegeta's workers, since once behind it would dial without end and waste its CPU on that.
// midflight and wrk use as many when they are pushed to their limit.
const connections = "64"

// onTime is how long after it was due a request may end, and still count as held.
const onTime = 100 * time.Millisecond

// measured is what came of a load, by the tool's own record.
type measured struct {
	cost
	ok, failed, unsent, onTime int
	bytes                      int64
}

func (a *measured) count(ok bool, afterDue time.Duration) {
	if !ok {
		a.failed++
		return
	}
	a.ok++
	if afterDue <= onTime {
		a.onTime++
	}
}

// A tool runs on the generators' cores, and records every request.
type tool func(*testing.B, loadSpec) (measured, error)

func runMidflight(b *testing.B, load loadSpec) (a measured, err error) {
	cores, _ := splitCores(b)
	out := b.TempDir()
	defer os.RemoveAll(out)
	args := []string{
		*midflight, "load", load.url, "--rate", strconv.Itoa(load.rate), "--duration", load.length.String(),
		"--timeout", load.timeout.String(), "--out", out,
	}
	if load.flatOut {
		args = append(args, "--connections", connections)
	}
	const fail, inconclusive = 1, 3
	a.cost, err = measure(pinned(b, cores, args...), fail, inconclusive)
	if err != nil {
		return a, err
	}
	dir, err := results.Open(out)
	if err != nil {
		return a, err
	}
	err = dir.Samples(func(s *results.Sample) {
		if s.Class == results.Unsent {
			a.unsent++
		} else {
			a.count(s.Class == results.OK, s.Latency)
		}
	})
	return a, errors.Join(err, a.addSize(out))
}

func runVegeta(b *testing.B, load loadSpec) (a measured, err error) {
	cores, _ := splitCores(b)
	out := filepath.Join(b.TempDir(), "results.bin")
	defer os.Remove(out)
	length := load.length
	args := []string{
		*vegetaBin, "attack", "-rate", strconv.Itoa(load.rate), "-timeout", load.timeout.String(), "-output", out,
	}
	if !load.hangs {
		// It drops its backlog when its time is up, so it gets as long as midflight does to send it.
		args, length = append(args, "-max-workers", connections), length+onTime
	}
	command := pinned(b, cores, append(args, "-duration", length.String())...)
	command.Stdin = strings.NewReader("GET " + load.url)
	a.cost, err = measure(command)
	if err != nil {
		return a, err
	}
	file, err := os.Open(out)
	if err != nil {
		return a, err
	}
	defer file.Close()
	// It keeps no time at which a request was due, so that is counted from the first to be recorded.
	var began time.Time
	for decode := vegeta.NewDecoder(bufio.NewReader(file)); ; {
		var r vegeta.Result
		if err := decode(&r); errors.Is(err, io.EOF) {
			return a, a.addSize(out)
		} else if err != nil {
			return a, err
		}
		due := time.Duration(r.Seq) * time.Second / time.Duration(load.rate)
		if began.IsZero() {
			began = r.Timestamp.Add(-due)
		}
		if due < load.length {
			a.count(r.Error == "", r.End().Sub(began)-due)
		}
	}
}

func (a *measured) addSize(path string) error {
	return filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			a.bytes += info.Size()
		}
		return err
	})
}

var wrkCount = regexp.MustCompile(`(\d+) requests in`)

// runWrk gives the most that the server can answer, since wrk keeps no schedule and records no request.
func runWrk(b *testing.B, load loadSpec) (a measured, err error) {
	cores, _ := splitCores(b)
	threads := strconv.Itoa(strings.Count(cores, ",") + 1)
	a.cost, err = measure(pinned(b, cores, *wrk, "-t", threads, "-c", connections, "-d", load.length.String(), load.url))
	if err != nil {
		return a, err
	}
	found := wrkCount.FindStringSubmatch(a.output)
	if found == nil || strings.Contains(a.output, "errors") || strings.Contains(a.output, "Non-2xx") {
		return a, fmt.Errorf("wrk said:\n%s", a.output)
	}
	a.ok, err = strconv.Atoi(found[1])
	return a, err
}

func (t tool) run(b *testing.B, load loadSpec) measured {
	b.Helper()
	a, err := t(b, load)
	if err != nil {
		b.Fatal(err)
	}
	return a
}
