package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// oneRun is the layout of an --out that is itself the run directory.
var oneRun = []string{"."}

// reserveOut comes before any work. With no --out each run gets a new folder, and there is nothing to reserve.
func reserveOut(out string, runs []string, inputs ...string) (*results.Folder, error) {
	if out == "" {
		return nil, nil
	}
	folder, err := results.Reserve(out, runs, inputs...)
	if err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	return folder, nil
}

// newOut names a folder for a command that makes several runs and was given no --out.
func newOut(command string, job *harness.Job) string {
	return filepath.Join("_runs", fmt.Sprintf("%s-%s-%s", command, time.Now().Format("20060102-150405"), job.Plan().ID))
}

// layout returns the run directories within --out.
func layout(legs []*scenarios.Leg, rounds int) (runs []string) {
	for _, leg := range legs {
		dir := legDir(".", leg.Name, len(legs))
		if rounds == 1 {
			runs = append(runs, dir)
			continue
		}
		for round := 1; round <= rounds; round++ {
			runs = append(runs, roundDir(dir, round))
		}
	}
	return runs
}

func legDir(out, leg string, legs int) string {
	if out == "" || legs == 1 {
		return out
	}
	return filepath.Join(out, leg)
}

func roundDir(legDir string, round int) string { return filepath.Join(legDir, strconv.Itoa(round)) }
