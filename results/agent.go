package results

import (
	"encoding/binary"
	"errors"
	"time"
)

// Agent is one of the pods that sent the load. It is recorded when it joins, and again when it is lost or has finished.
type Agent struct {
	Index int    `json:"index"`
	Pod   string `json:"pod"`
	Node  string `json:"node"`
	Image string `json:"image"`
	// ClockOffset is how far its wall clock was ahead of the harness's.
	// Its samples are on the run's clock, to within ClockError.
	ClockOffset time.Duration `json:"clockOffsetNs"`
	ClockError  time.Duration `json:"clockErrorNs"`
	// Drift is the correction that its latest samples needed, as the two clocks ran apart.
	Drift time.Duration `json:"driftNs,omitempty"`
	// Away is the longest time for which it was not heard.
	Away time.Duration `json:"awayNs,omitempty"`
	// Lost says why it did not send its share to the end.
	Lost string `json:"lost,omitempty"`
}

// AgentResult is one agent's share of all the streams.
type AgentResult struct {
	Index int    `json:"index"`
	Pod   string `json:"pod"`
	Node  string `json:"node"`
	Ledger
	ClockOffsetMs float64 `json:"clockOffsetMs"`
	ClockErrorMs  float64 `json:"clockErrorMs"`
	AwaySeconds   float64 `json:"awaySeconds"`
	Lost          string  `json:"lost,omitempty"`
}

// Batch is samples on their way from an agent.
// Its binary form is as compact as a run directory's, and is not kept stable.
type Batch []Sample

const mostBatchStreams = 1 << 16

// MarshalBinary keeps times to the microsecond.
func (b Batch) MarshalBinary() ([]byte, error) {
	streams := 0
	for i := range b {
		streams = max(streams, b[i].Stream+1)
	}
	if streams > mostBatchStreams {
		return nil, errors.New("a batch has too many streams")
	}
	encoder := newBlockEncoder(streams)
	encoder.unsigned(uint64(streams))
	for i := range b {
		if err := encoder.add(&b[i]); err != nil {
			return nil, err
		}
	}
	return encoder.buf, nil
}

// UnmarshalBinary replaces the batch's samples.
func (b *Batch) UnmarshalBinary(data []byte) error {
	streams, size := binary.Uvarint(data)
	if size <= 0 || streams > mostBatchStreams {
		return errBadSample
	}
	*b = (*b)[:0]
	decoder := blockDecoder{cursors: make([]cursor, streams)}
	return decoder.decode(data[size:], func(s *Sample) { *b = append(*b, *s) })
}
