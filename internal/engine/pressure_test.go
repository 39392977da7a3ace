package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

func TestAQuietSoakKeepsFewReadingsButAllAroundAFailure(t *testing.T) {
	path := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		recorder, err := results.Create(path, results.Run{}, &redact.Secrets{})
		if err != nil {
			t.Fatal(err)
		}
		defer recorder.Close()
		log, failed := &pressureLog{recorder: recorder}, -time.Hour
		log.thin(func() time.Duration { return failed })
		for second := range 600 {
			if time.Sleep(time.Second); second == 314 {
				failed = recorder.Now()
			}
			log.see(results.Pressure{Source: "host"})
		}
	})
	dir, err := results.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	var all, near int
	for _, e := range dir.Events {
		if all++; (e.At - 315*time.Second).Abs() <= 2*time.Second {
			near++
		}
	}
	if all > 30 || near != 5 {
		t.Errorf("%d readings were kept, %d of them around the failure", all, near)
	}
}
