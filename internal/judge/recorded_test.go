package judge

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/results"
)

var update = flag.Bool("update", false, "rewrite "+goldenPath)

const goldenPath = "testdata/recorded.golden"

// Each archive is a real run of the reference chart, as a released format wrote it.
func TestRecordedRunsKeepTheirVerdictLedgerAndCauses(t *testing.T) {
	paths, err := filepath.Glob("testdata/v*/*.zip")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no recorded runs: ", err)
	}
	var got strings.Builder
	for _, path := range paths {
		judged, saved := judgeArchive(t, path)
		// The archive's own result keeps -update from accepting a changed verdict or ledger.
		if now, was := verdictAndLedgers(judged), verdictAndLedgers(saved); now != was {
			t.Errorf("%s is now %sand its result.json says %s", path, now, was)
		}
		fmt.Fprintf(&got, "%s: %s%s\n", filepath.ToSlash(path), verdictAndLedgers(judged), causeCounts(judged))
	}
	if *update {
		if err := os.WriteFile(goldenPath, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(goldenPath)
	if err != nil {
		t.Fatal(err)
	}
	if got.String() != string(want) {
		t.Errorf("the runs differ from %s; run with -update and read the diff. They are now:\n%s", goldenPath, &got)
	}
}

// judgeArchive returns the result that a run gets now, and the one that it got when it was recorded.
func judgeArchive(t *testing.T, path string) (judged, saved results.Result) {
	t.Helper()
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	dir, err := results.OpenFS(archive)
	if err != nil {
		t.Fatalf("%s does not open: %v", path, err)
	}
	if dir.Damage != nil {
		t.Fatalf("%s is damaged: %v", path, dir.Damage)
	}
	text, err := fs.ReadFile(archive, "result.json")
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		t.Fatalf("%s: result.json: %v", path, err)
	}
	return Judge(dir).Result, saved
}

func verdictAndLedgers(result results.Result) string {
	text := string(result.Verdict) + "\n"
	for _, stream := range result.Streams {
		text += fmt.Sprintf("  %s %+v\n", stream.Name, stream.Ledger)
	}
	return text
}

func causeCounts(result results.Result) (text string) {
	counts := map[results.Cause]int64{}
	for _, incident := range result.Incidents {
		counts[incident.Cause] += incident.Count
	}
	for _, cause := range slices.Sorted(maps.Keys(counts)) {
		text += fmt.Sprintf("  %d %s\n", counts[cause], cause)
	}
	return text
}
