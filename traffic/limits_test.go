package traffic

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// refusalOf returns why a load does not begin. One that does begin is too short to send anything.
func refusalOf(t *testing.T, streams ...Stream) error {
	load, err := Begin(streams, Options{For: 1, Sink: func(*results.Sample, Socket) {}})
	if err == nil {
		load.Stop(t.Context())
	}
	return err
}

func TestAStreamPastALimitIsRefused(t *testing.T) {
	url := "http://" + refusingAddress(t)
	large := make([]byte, 4<<20)
	plain := slices.Repeat([]Variant{{URI: "/"}}, 100)
	for name, test := range map[string]struct {
		stream Stream
		want   string
	}{
		"fast":          {Stream{Rate: 100_001}, "to 100000 a second"},
		"endless":       {Stream{Rate: math.Inf(1)}, "to 100000 a second"},
		"no number":     {Stream{Rate: math.NaN()}, "to 100000 a second"},
		"backwards":     {Stream{Rate: -1}, "to 100000 a second"},
		"connections":   {Stream{Rate: 1, Connections: 10_001}, "0 to 10000"},
		"negative":      {Stream{Rate: 1, Connections: -1}, "0 to 10000"},
		"held":          {Stream{Rate: 1001, Hold: 10 * time.Second}, "limit of 10000"},
		"held for ever": {Stream{Rate: 1, Hold: math.MaxInt64}, "limit of 10000"},
		"body":          {Stream{Rate: 1, Body: make([]byte, 65<<20)}, "limit of 64 MiB"},
		"one body":      {Stream{Rate: 1, Variants: slices.Repeat([]Variant{{Body: large}}, 17)}, "limit of 64 MiB"},
		"one header": {
			Stream{Rate: 1, Variants: plain, Header: http.Header{"A": {strings.Repeat("a", 1<<20)}}}, "limit of 64 MiB",
		},
		"empty header": {
			Stream{Rate: 1, Variants: plain, Header: http.Header{strings.Repeat("a", 1<<20): nil}}, "limit of 64 MiB",
		},
		"targets": {Stream{Rate: 1, Variants: make([]Variant, 100_001)}, "limit of 100000 targets"},
	} {
		test.stream.URL = url
		for _, err := range []error{test.stream.Validate(), refusalOf(t, test.stream)} {
			if !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("%s: got %v, want %q", name, err, test.want)
			}
		}
	}
	for _, stream := range []Stream{{Rate: 100_000, Connections: 10_000}, {Rate: 1000, Hold: 10 * time.Second}} {
		stream.URL = url
		if err := stream.Validate(); err != nil {
			t.Errorf("a stream at the limit is refused: %v", err)
		}
	}
	err := refusalOf(t, slices.Repeat([]Stream{{URL: url, Rate: 1, Body: large}}, 17)...)
	if !strings.Contains(fmt.Sprint(err), "limit of 64 MiB") {
		t.Errorf("streams that are too large together got %v", err)
	}
}
