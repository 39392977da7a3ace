package traffic

import (
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
)

// mostShareLag is how late a share's request may still go out. A burst to catch up could swamp a sound target.
const mostShareLag = time.Second

// Share makes a load one of several that keep one schedule between them. It sends every Of-th request of each stream,
// on its part of the connections, and numbers both as the whole does. The zero value is the whole.
type Share struct {
	Index, Of int
	// Opens is the offset at which the schedule opens.
	Opens time.Duration
}

// Seq is the number, within its stream, of the share's nth request.
func (s Share) Seq(n uint64) uint64 { return n*s.count() + uint64(s.Index) }

func (s Share) count() uint64 { return uint64(max(1, s.Of)) }

// conn numbers one of the share's dials within the stream. Dials count from 1, and 0 stands for none.
func (s Share) conn(dial uint64) uint64 {
	if dial == 0 {
		return 0
	}
	return s.Seq(dial-1) + 1
}

// targets puts a stream's targets in the order in which the share meets them.
func (s Share) targets(all []vegeta.Target) []vegeta.Target {
	own := make([]vegeta.Target, len(all))
	for n := range own {
		own[n] = all[s.Seq(uint64(n))%uint64(len(all))]
	}
	return own
}

// part cuts a stream's rate, connections and users down to the share. It keeps at least one of those that it has.
func (s Share) part(stream Stream) Stream {
	shares := int(s.count())
	stream.Rate /= float64(shares)
	stream.Ramp.From /= float64(shares)
	for _, count := range []*int{&stream.Connections, &stream.Users} {
		if *count > 0 {
			*count = max(1, (*count+shares-1-s.Index)/shares)
		}
	}
	return stream
}
