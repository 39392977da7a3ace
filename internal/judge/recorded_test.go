package judge

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/results"
)

// Each archive is a real run of the reference chart, as a released format wrote it, and is named CAUSE.zip or CAUSE.LEG.zip.
func TestRecordedRunsOpenWholeAndKeepTheirCause(t *testing.T) {
	paths, err := filepath.Glob("testdata/v*/*.zip")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no recorded runs: ", err)
	}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			if err != nil {
				t.Fatal(err)
			}
			defer archive.Close()
			dir, err := results.OpenFS(archive)
			if err != nil || dir.Damage != nil {
				t.Fatal(err, dir)
			}
			var saved results.Result
			if text, err := fs.ReadFile(archive, "result.json"); err != nil || json.Unmarshal(text, &saved) != nil {
				t.Fatal("its result.json does not read: ", err)
			}
			got := Judge(dir).Result
			for i, stream := range saved.Streams {
				if got.Verdict != saved.Verdict || got.Streams[i].Ledger != stream.Ledger {
					t.Errorf("it is now %s with %+v, and was %s with %+v", got.Verdict, got.Streams[i].Ledger, saved.Verdict, stream.Ledger)
				}
			}
			cause, _, _ := strings.Cut(filepath.Base(path), ".")
			var explained, failed int64
			for _, incident := range got.Incidents {
				if failed += incident.Count; string(incident.Cause) == cause {
					explained += incident.Count
				}
			}
			if 2*explained <= failed {
				t.Errorf("only %d of %d failures are laid to %s: %+v", explained, failed, cause, got.Incidents)
			}
		})
	}
}
