package traffic

import (
	"context"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/internal/spoiler"
	"github.com/midflight-dev/midflight/results"
)

// working returns work that takes some time, and fails if it is interrupted.
func working(length time.Duration) Work {
	return func(ctx context.Context, _ uint64) results.Sample {
		select {
		case <-time.After(length):
			return results.Sample{Class: results.OK}
		case <-ctx.Done():
			return results.Sample{Class: results.Transport}
		}
	}
}

func TestWorkKeepsToTheScheduleAndIsAllAccountedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := begin(t, Options{},
			Stream{Work: working(3 * time.Second), Rate: 2}, Stream{Work: working(time.Hour), Rate: 1, MaxInFlight: 3})
		time.Sleep(4900 * time.Millisecond)
		if !r.Pending(time.Second) {
			t.Error("nothing is pending")
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		scheduled := r.stop(ctx, t)
		got := []int{r.count(results.OK, ""), r.count(results.Unsent, results.Abandoned)}
		got = append(got, r.count(results.Unsent, results.OverCap))
		if !slices.Equal(scheduled, []int64{10, 5}) || !slices.Equal(got, []int{10, 3, 2}) {
			t.Errorf("scheduled %v, of which %v were ok, abandoned and over the cap", scheduled, got)
		}
	})
}

func TestSharesKeepOneRampBetweenThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream := Stream{Work: working(0), Rate: 30, Ramp: results.Ramp{From: 10, Over: 10 * time.Second}}
		var shares []*recording
		for i := range 3 {
			shares = append(shares, begin(t, Options{For: 12 * time.Second, Share: Share{Index: i, Of: 3}}, stream))
		}
		due := map[uint64]time.Duration{}
		for i, share := range shares {
			<-share.Done()
			for _, s := range share.samples {
				due[s.Seq] = s.Due
				if s.Seq%3 != uint64(i) || s.Lag != 0 || s.Class != results.OK {
					t.Errorf("share %d has %+v", i, s)
				}
			}
		}
		if len(due) != 260 || due[75] != 5*time.Second || due[200] != 10*time.Second || due[230] != 11*time.Second {
			t.Errorf("%d requests, with the 75th due at %s and the 230th at %s", len(due), due[75], due[230])
		}
	})
}

func TestARampHasTheRateOfVegetasLinearPacer(t *testing.T) {
	stream := Stream{Rate: 300, Ramp: results.Ramp{From: 100, Over: 10 * time.Second}}
	ours := newSchedule(NewTimetable([]Stream{stream}, 0), 0, Options{})
	theirs := vegeta.LinearPacer{StartAt: vegeta.Rate{Freq: 100, Per: time.Second}, Slope: 20}
	for seq := uint64(1); seq < 1999; seq++ {
		now := ours.due(seq)
		wait, _ := theirs.Pace(now, seq)
		if (now+wait-ours.due(seq+1)).Abs() > 20*time.Microsecond || math.Abs(ours.Rate(now)-theirs.Rate(now)) > 1e-6 {
			t.Fatalf("request %d is due at %s, and vegeta would send it at %s", seq+1, ours.due(seq+1), now+wait)
		}
	}
}

func TestARampOfRequestsReachesTheServer(t *testing.T) {
	server := startSpoiler(t, spoiler.Every(1))
	stream := Stream{URL: server.URL, Connections: 2, Rate: 500, Ramp: results.Ramp{From: 100, Over: time.Second / 10}}
	r := begin(t, Options{For: time.Second / 5}, stream).finish(t)
	if ok, seen := r.count(results.OK, ""), len(server.Tally().ByID); ok != 80 || seen != 80 {
		t.Errorf("%d were ok and the server saw %d, want 80", ok, seen)
	}
}
