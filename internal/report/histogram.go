package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

const (
	mostIntervals  = 3600
	longestLatency = time.Hour
)

var notInTag = regexp.MustCompile(`[^\w./:-]`)

// HistogramLog writes an HdrHistogram interval log of latency in nanoseconds, with a tag for each stream.
// A request belongs to the interval in which it ended. Intervals last a second, or longer in a run of over an hour.
// If the samples are damaged, it writes those that can be read and returns the damage.
func HistogramLog(w io.Writer, j *judge.Judgement) error {
	run := j.Dir.Run
	buffer := bufio.NewWriter(w)
	log := hdrhistogram.NewHistogramLogWriter(buffer)
	// The header holds whole seconds.
	base := run.Started.Truncate(time.Second).UnixMilli()
	log.SetBaseTime(base)
	err := cmp.Or(log.OutputLogFormatVersion(), log.OutputStartTime(base), log.OutputBaseTime(base), log.OutputLegend())

	tags := histogramTags(run.Streams)
	open := make([]*hdrhistogram.Histogram, len(tags))
	for i := range open {
		open[i] = hdrhistogram.New(time.Microsecond.Nanoseconds(), longestLatency.Nanoseconds(), 3)
	}
	interval := (j.Timeline.End / mostIntervals).Truncate(time.Second) + time.Second
	var from time.Duration
	flush := func() {
		for i, histogram := range open {
			if histogram.TotalCount() > 0 && err == nil {
				histogram.SetTag(tags[i])
				histogram.SetStartTimeMs(run.Started.Add(from).UnixMilli())
				histogram.SetEndTimeMs(run.Started.Add(from + interval).UnixMilli())
				err = log.OutputIntervalHistogram(histogram)
				histogram.Reset()
			}
		}
	}
	damage := j.Dir.Samples(func(s *results.Sample) {
		if s.Class == results.Unsent || err != nil {
			return
		}
		if s.Done() >= from+interval {
			flush()
			from = s.Done().Truncate(interval)
		}
		err = cmp.Or(err, open[s.Stream].RecordValue(min(s.Latency, longestLatency).Nanoseconds()))
	})
	flush()
	return cmp.Or(err, buffer.Flush(), damage)
}

// histogramTags are the streams' names, kept distinct, without the commas and spaces that the format forbids.
func histogramTags(streams []results.Stream) (tags []string) {
	for i, stream := range streams {
		tag := notInTag.ReplaceAllString(stream.Name, "_")
		for tag == "" || slices.Contains(tags, tag) {
			tag += fmt.Sprintf("_%d", i)
		}
		tags = append(tags, tag)
	}
	return tags
}
