package judge

import (
	"fmt"
	"time"

	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/results"
)

const (
	mebibyte = 1 << 20
	quarters = 4
	// Memory must grow by both this many bytes and this factor to be reported.
	minGrowth       = 8 * mebibyte
	minGrowthFactor = 1.1
)

type memoryReading struct {
	at    time.Duration
	bytes int64
}

func (r *record) checkMemory(out *notes) {
	type container struct{ pod, name string }
	readings := map[container][]memoryReading{}
	for _, e := range r.events {
		if e.Memory != nil {
			key := container{e.Memory.Pod, e.Memory.Container}
			readings[key] = append(readings[key], memoryReading{e.At, e.Memory.Bytes})
		}
	}
	for _, pod := range r.timeline.Pods {
		for _, c := range pod.Containers {
			first, last, grows := keepsGrowing(readings[container{pod.UID, c.Name}])
			if !grows {
				continue
			}
			took := last.at - first.at
			perHour := float64(last.bytes-first.bytes) / mebibyte / max(took, time.Second).Hours()
			out.addFinding(results.Finding{
				Check: "memory-growing", Severity: results.SeverityWarning, Object: "Pod/" + pod.Name,
				Message: fmt.Sprintf("The memory of container %s rose in every quarter of the soak: "+
					"from %d MiB to %d MiB in %s, or %.0f MiB an hour.",
					c.Name, first.bytes/mebibyte, last.bytes/mebibyte, units.Duration(took), perHour),
				Fix: "Find what it holds on to, or soak for longer to see whether it levels off.",
			})
		}
	}
}

// keepsGrowing follows the lowest reading in each quarter of the soak, because a collector makes memory rise and fall.
// A cache that fills and then levels off does not grow in the last quarter.
func keepsGrowing(readings []memoryReading) (first, last memoryReading, grows bool) {
	if len(readings) < quarters {
		return first, last, false
	}
	// The quarters are of time and not of readings, since a kubelet measures a young pod more often.
	var floors [quarters]memoryReading
	start := readings[0].at
	length := readings[len(readings)-1].at - start + time.Millisecond
	for _, reading := range readings {
		floor := &floors[int(quarters*(reading.at-start).Seconds()/length.Seconds())]
		if floor.bytes == 0 || reading.bytes < floor.bytes {
			*floor = reading
		}
	}
	first, last = floors[0], floors[quarters-1]
	growth := last.bytes - first.bytes
	for i := 1; i < quarters; i++ {
		if floors[i].bytes-floors[i-1].bytes < growth/(2*quarters) {
			return first, last, false
		}
	}
	return first, last, growth >= minGrowth && float64(last.bytes) >= minGrowthFactor*float64(first.bytes)
}
