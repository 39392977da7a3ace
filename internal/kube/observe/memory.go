package observe

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/midflight-dev/midflight/results"
)

// summary is the part of a kubelet's statistics that is used.
type summary struct {
	Pods []struct {
		PodRef     struct{ UID string }
		Containers []struct {
			Name   string
			Memory struct {
				Time string
				// The working set would count the page cache, which grows with any log or database.
				RSSBytes int64
			}
		}
	}
}

// RecordMemory asks the kubelets for the memory of the watched pods. A kubelet measures every 10 to 20 s,
// and a measurement is recorded once.
func (o *Observer) RecordMemory(ctx context.Context) error {
	nodes := map[string]bool{}
	o.mu.Lock()
	for _, pod := range o.pods {
		if pod.Node != "" {
			nodes[pod.Node] = true
		}
	}
	o.mu.Unlock()
	for node := range nodes {
		var stats summary
		body, err := o.client.CoreV1().RESTClient().Get().Resource("nodes").Name(node).
			SubResource("proxy", "stats", "summary").Param("only_cpu_and_memory", "true").DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(body, &stats)
		}
		if err != nil {
			return fmt.Errorf("the kubelet of %s: %w", node, err)
		}
		o.recordMemory(stats)
	}
	return nil
}

func (o *Observer) recordMemory(stats summary) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, measured := range stats.Pods {
		pod := o.pods[measured.PodRef.UID]
		for _, c := range measured.Containers {
			if pod == nil || pod.Batch || c.Memory.RSSBytes == 0 || pod.measured[c.Name] == c.Memory.Time {
				continue
			}
			pod.measured[c.Name] = c.Memory.Time
			o.recorder.Event(results.Event{Memory: &results.Memory{Pod: pod.UID, Container: c.Name, Bytes: c.Memory.RSSBytes}})
		}
	}
}
