package report

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sort"
	"strconv"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

// Vegeta writes every request that was sent, in vegeta's JSON encoding, with an attack for each stream.
// Vegeta takes the codes 200 to 399 for success. Where the class disagrees, the code is 0 for a failure
// and 200 for a success, and the real one is in a Midflight-Status header.
// If the samples are damaged, it writes those that can be read and returns the damage.
func Vegeta(w io.Writer, j *judge.Judgement) error {
	run := j.Dir.Run
	sent := make([]sequence, len(run.Streams))
	_ = j.Dir.Samples(func(s *results.Sample) { // the second pass meets the same damage
		if s.Class != results.Unsent {
			sent[s.Stream].add(s.Seq)
		}
	})
	streams := make([]vegeta.Result, len(run.Streams))
	for i, stream := range run.Streams {
		sent[i].number()
		streams[i] = vegeta.Result{Attack: inert(stream.Name), Method: inert(stream.Method), URL: inert(stream.Target)}
	}
	buffer := bufio.NewWriter(w)
	encode := vegeta.NewJSONEncoder(buffer)
	var err error
	damage := j.Dir.Samples(func(s *results.Sample) {
		rank, counted := sent[s.Stream].rank(s.Seq)
		if !counted || s.Class == results.Unsent || err != nil {
			return
		}
		line := streams[s.Stream]
		line.Seq, line.Timestamp, line.Latency = rank, run.Started.Add(s.Due), s.Latency
		code, failure := vegetaOutcome(s)
		line.Code, line.Error = uint16(code), failure
		if code != s.Status {
			line.Headers = http.Header{"Midflight-Status": {strconv.Itoa(s.Status)}}
		}
		err = encode(&line)
	})
	if err != nil {
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	return damage
}

// vegetaOutcome leaves the failure's detail out, because vegeta keeps and prints every distinct error.
func vegetaOutcome(s *results.Sample) (code int, failure string) {
	code = s.Status
	success := code >= http.StatusOK && code < http.StatusBadRequest
	switch f := s.Failure; {
	case s.Class == results.OK && success:
		return code, ""
	case s.Class == results.OK:
		return http.StatusOK, ""
	case s.Class == results.Transport:
		return 0, inert(fmt.Sprintf("%s: %s", s.Class, f.Kind))
	case s.Class == results.Platform:
		failure = joined(" ", strconv.Itoa(code), joined("/", f.Component, f.Reason))
	default:
		failure = strconv.Itoa(code) + when(f.Kind != results.WrongStatus, " with the wrong "+string(f.Kind))
	}
	if success {
		code = 0
	}
	return code, inert(fmt.Sprintf("%s: %s", s.Class, failure))
}

// sequence renumbers a stream's sent requests with no gaps: `vegeta plot` silently drops all that follows one.
// It holds ranges, so its size is the number of gaps.
type sequence []sequenceRange

type sequenceRange struct{ from, to, rank uint64 } // to is the first that is not in it

func (q *sequence) add(seq uint64) {
	list := *q
	i := sort.Search(len(list), func(i int) bool { return list[i].to >= seq })
	switch {
	case i == len(list) || list[i].from > seq+1:
		list = slices.Insert(list, i, sequenceRange{from: seq, to: seq + 1})
	case list[i].to != seq:
		list[i].from = min(list[i].from, seq)
	case i+1 < len(list) && list[i+1].from == seq+1:
		list[i].to = list[i+1].to
		list = slices.Delete(list, i+1, i+2)
	default:
		list[i].to++
	}
	*q = list
}

func (q sequence) number() {
	for i := 1; i < len(q); i++ {
		q[i].rank = q[i-1].rank + q[i-1].to - q[i-1].from
	}
}

// rank is false for a request that was recorded after the first pass, in a run that is still going.
func (q sequence) rank(seq uint64) (uint64, bool) {
	i := sort.Search(len(q), func(i int) bool { return q[i].to > seq })
	if i == len(q) || q[i].from > seq {
		return 0, false
	}
	return q[i].rank + seq - q[i].from, true
}
