package traffic

import "time"

// latestShared is how late a share's request may still go out. A burst to catch up could swamp a sound target.
const latestShared = time.Second

// Share makes a load one of several that keep one schedule between them. It sends every Of-th request of each stream,
// on its part of the connections, and numbers both as the whole does. The zero value is the whole.
type Share struct {
	Index, Of int
	// Opens is the offset at which the schedule does.
	Opens time.Duration
}

// Seq is the number, within its stream, of the share's nth request.
func (s Share) Seq(n uint64) uint64 { return n*s.stride() + uint64(s.Index) }

func (s Share) stride() uint64 { return uint64(max(1, s.Of)) }

// conn keeps the shares' dials apart. They count from 1, and 0 stands for none.
func (s Share) conn(dial uint64) uint64 {
	if dial == 0 {
		return 0
	}
	return s.Seq(dial-1) + 1
}

// of cuts a stream's rate and connections down to the share. A keep-alive stream keeps at least one.
func (s Share) of(stream Stream) Stream {
	shares := int(s.stride())
	if stream.Rate /= float64(shares); stream.Connections > 0 {
		stream.Connections = max(1, (stream.Connections+shares-1-s.Index)/shares)
	}
	return stream
}
