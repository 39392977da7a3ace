package judge

import (
	"time"

	"github.com/midflight-dev/midflight/results"
)

// A collector makes memory rise and fall, so it is the floor that is followed: the lowest reading in each
// quarter of the soak. A cache that fills and then levels off fails the test of the last quarter.
const (
	quarters    = 4
	leastGrowth = 8 << 20
	leastRatio  = 1.1
)

func (j *judge) checkMemory() {
	type container struct{ pod, name string }
	readings := map[container][]stamped[int64]{}
	for _, e := range j.Dir.Events {
		if e.Memory != nil {
			key := container{e.Memory.Pod, e.Memory.Container}
			readings[key] = append(readings[key], stamped[int64]{e.At, e.Memory.Bytes})
		}
	}
	for _, pod := range j.Timeline.Pods {
		for _, c := range pod.Containers {
			if first, last, grows := keepsGrowing(readings[container{pod.UID, c.Name}]); grows {
				const mebibyte = 1 << 20
				j.find("memory-growing", results.SeverityWarning, "Pod/"+pod.Name, "Find what it holds on to, or soak for longer to see whether it levels off.",
					"The memory of container %s rose in every quarter of the soak: from %d MiB to %d MiB in %s, or %.0f MiB an hour.", c.Name,
					first.value/mebibyte, last.value/mebibyte, brief(last.at-first.at), float64(last.value-first.value)/mebibyte/max(last.at-first.at, time.Second).Hours())
			}
		}
	}
}

func keepsGrowing(readings []stamped[int64]) (first, last stamped[int64], grows bool) {
	if len(readings) < quarters {
		return first, last, false
	}
	// By time, since a kubelet measures a young pod more often.
	floors := make([]stamped[int64], quarters)
	span := Span{readings[0].at, readings[len(readings)-1].at}
	for _, reading := range readings {
		if floor := &floors[int(quarters*(reading.at-span.From).Seconds()/(span.length()+time.Millisecond).Seconds())]; floor.value == 0 || reading.value < floor.value {
			*floor = reading
		}
	}
	first, last = floors[0], floors[quarters-1]
	growth := last.value - first.value
	for i := 1; i < quarters; i++ {
		if floors[i].value-floors[i-1].value < growth/(2*quarters) {
			return first, last, false
		}
	}
	return first, last, growth >= leastGrowth && float64(last.value) >= leastRatio*float64(first.value)
}
