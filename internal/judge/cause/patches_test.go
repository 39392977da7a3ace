package cause

import (
	"testing"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

func TestNoSecondPodIsAdvisedBesideAVolumeOrASingleWriter(t *testing.T) {
	for workload, surges := range map[*results.Workload]bool{
		{Name: "Deployment/web", Desired: 2}:               true,
		{Name: "Deployment/web", Desired: 2, Stores: true}: false,
		{Name: "Deployment/redis", Desired: 1}:             false,
		{Name: "StatefulSet/db", Desired: 3}:               false,
	} {
		in := &Incident{run: &run{timeline: &timeline.Timeline{}}}
		in.Pod = &timeline.PodLife{Pod: &results.Pod{Namespace: "shop"}, Group: "shop/" + workload.Name}
		var e Explanation
		e.addSurgeFix(in, workload)
		if fix := e.Fixes[0]; (fix.Patch != nil) != surges || (fix.Text == singleWriterAdvice) == surges {
			t.Errorf("%+v gets %+v", workload, fix)
		}
	}
}
