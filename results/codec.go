package results

import (
	"encoding/binary"
	"errors"
	"time"
)

// A block is a run of samples, each stored as differences from the one before it on its stream.
// Blocks share no state, so a damaged one costs only itself and memory stays flat.

var classCodes = [...]Class{OK, Transport, Platform, Unattributed, Unsent}

// The first byte of a sample: its class, and which of the rarer fields follow.
const (
	classMask    = 0b111
	flagReused   = 1 << 3
	flagStatus   = 1 << 4
	flagQueued   = 1 << 5
	flagPeer     = 1 << 6
	flagOutOfSeq = 1 << 7
)

var errBadSample = errors.New("a sample does not decode")

// cursor is the previous sample of a stream, in the units that are stored.
type cursor struct {
	seq, conn         uint64
	due, step         int64
	status            int
	backend, identity string
}

type blockEncoder struct {
	buf     []byte
	cursors []cursor
	strings map[string]uint64
}

func newBlockEncoder(streams int) *blockEncoder {
	return &blockEncoder{cursors: make([]cursor, streams), strings: map[string]uint64{}}
}

func (e *blockEncoder) reset() {
	e.buf = e.buf[:0]
	clear(e.cursors)
	clear(e.strings)
}

func (e *blockEncoder) add(s *Sample) error {
	head, known := classCode(s.Class)
	if !known || s.Stream < 0 || s.Stream >= len(e.cursors) {
		return errors.New("a sample has an unknown class or stream")
	}
	prev := &e.cursors[s.Stream]
	flag := func(bit byte, set bool) {
		if set {
			head |= bit
		}
	}
	flag(flagReused, s.Reused)
	flag(flagStatus, s.Status != prev.status)
	flag(flagQueued, s.Queued >= time.Microsecond)
	flag(flagPeer, s.Backend != prev.backend || s.Identity != prev.identity)
	flag(flagOutOfSeq, s.Seq != prev.seq+1)

	e.buf = append(e.buf, head)
	e.unsigned(uint64(s.Stream))
	if head&flagOutOfSeq != 0 {
		e.signed(int64(s.Seq - prev.seq))
	}
	due := s.Due.Microseconds()
	e.signed(due - prev.due - prev.step)
	e.unsigned(uint64(s.Lag.Microseconds()))
	e.unsigned(uint64(s.Latency.Microseconds()))
	e.signed(int64(s.Conn - prev.conn))
	if head&flagStatus != 0 {
		e.unsigned(uint64(s.Status))
	}
	if head&flagQueued != 0 {
		e.unsigned(uint64(s.Queued.Microseconds()))
	}
	if head&flagPeer != 0 {
		e.text(s.Backend, s.Identity)
	}
	if f := &s.Failure; s.Class != OK {
		e.text(string(f.Kind), string(f.Stage), f.Component, f.Reason, f.Detail, f.RequestID)
	}
	prev.advance(s, due)
	return nil
}

func (c *cursor) advance(s *Sample, due int64) {
	if s.Seq == c.seq+1 {
		c.step = due - c.due
	}
	c.seq, c.conn, c.due, c.status = s.Seq, s.Conn, due, s.Status
	c.backend, c.identity = s.Backend, s.Identity
}

func classCode(class Class) (byte, bool) {
	for code, known := range classCodes {
		if class == known {
			return byte(code), true
		}
	}
	return 0, false
}

func (e *blockEncoder) unsigned(v uint64) { e.buf = binary.AppendUvarint(e.buf, v) }
func (e *blockEncoder) signed(v int64)    { e.buf = binary.AppendVarint(e.buf, v) }

// text writes 0 for an empty string, 1 and the bytes for a new one, and 2 upwards for one that the block has had.
func (e *blockEncoder) text(values ...string) {
	for _, value := range values {
		if code, seen := e.strings[value]; seen || value == "" {
			e.unsigned(code)
			continue
		}
		e.strings[value] = uint64(len(e.strings)) + 2
		e.unsigned(1)
		e.unsigned(uint64(len(value)))
		e.buf = append(e.buf, value...)
	}
}

type blockDecoder struct {
	buf     []byte
	cursors []cursor
	strings []string
	damaged bool
}

// decode calls visit with each sample of the block. The sample is reused between calls.
func (d *blockDecoder) decode(block []byte, visit func(*Sample)) error {
	d.buf, d.strings, d.damaged = block, d.strings[:0], false
	clear(d.cursors)
	var s Sample
	for len(d.buf) > 0 {
		if !d.next(&s) {
			return errBadSample
		}
		visit(&s)
	}
	return nil
}

func (d *blockDecoder) next(s *Sample) bool {
	head := d.buf[0]
	d.buf = d.buf[1:]
	stream := d.unsigned()
	if int(head&classMask) >= len(classCodes) || stream >= uint64(len(d.cursors)) {
		return false
	}
	prev := &d.cursors[stream]
	*s = Sample{
		Stream: int(stream), Class: classCodes[head&classMask], Reused: head&flagReused != 0,
		Seq: prev.seq + 1, Status: prev.status, Backend: prev.backend, Identity: prev.identity,
	}
	if head&flagOutOfSeq != 0 {
		s.Seq = prev.seq + uint64(d.signed())
	}
	due := prev.due + prev.step + d.signed()
	s.Due = d.duration(uint64(due))
	s.Lag = d.duration(d.unsigned())
	s.Latency = d.duration(d.unsigned())
	s.Conn = prev.conn + uint64(d.signed())
	if head&flagStatus != 0 {
		s.Status = int(d.unsigned())
	}
	if head&flagQueued != 0 {
		s.Queued = d.duration(d.unsigned())
	}
	if head&flagPeer != 0 {
		s.Backend, s.Identity = d.text(), d.text()
	}
	if s.Class != OK {
		s.Failure = Failure{
			Kind: Kind(d.text()), Stage: Stage(d.text()), Component: d.text(), Reason: d.text(),
			Detail: d.text(), RequestID: d.text(),
		}
	}
	prev.advance(s, due)
	return !d.damaged
}

// longestOffset is far beyond any run, and low enough that sums of offsets cannot overflow.
const longestOffset = 10 * 365 * 24 * time.Hour

func (d *blockDecoder) duration(microseconds uint64) time.Duration {
	if microseconds > uint64(longestOffset.Microseconds()) {
		d.damaged = true
		return 0
	}
	return time.Duration(microseconds) * time.Microsecond
}

func (d *blockDecoder) unsigned() uint64 {
	// Most are one byte.
	if len(d.buf) > 0 && d.buf[0] < 0x80 {
		v := d.buf[0]
		d.buf = d.buf[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(d.buf)
	d.skip(n)
	return v
}

func (d *blockDecoder) signed() int64 {
	v, n := binary.Varint(d.buf)
	d.skip(n)
	return v
}

func (d *blockDecoder) skip(n int) {
	if n <= 0 {
		d.damaged = true
		return
	}
	d.buf = d.buf[n:]
}

func (d *blockDecoder) text() string {
	switch code := d.unsigned(); {
	case code == 0:
	case code == 1:
		if size := d.unsigned(); size <= uint64(len(d.buf)) {
			d.strings = append(d.strings, string(d.buf[:size]))
			d.buf = d.buf[size:]
			return d.strings[len(d.strings)-1]
		}
		d.damaged = true
	case code-2 < uint64(len(d.strings)):
		return d.strings[code-2]
	default:
		d.damaged = true
	}
	return ""
}
