package report

import (
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

func rendering(workloads ...string) results.Event {
	return results.Event{At: 1, Rendered: &results.Rendered{HelmRelease: "shop/shop", Workloads: workloads}}
}

func madeBy(helmRelease, workload string) results.Event {
	return results.Event{At: 1, Workload: &results.Workload{Namespace: "shop", Name: workload, HelmRelease: helmRelease}}
}

func TestOnlyTheChartsPodsCarryItsVersion(t *testing.T) {
	events := []results.Event{
		rendering("shop/Deployment/web", "shop/CronJob/tidy", "shop/Pod/bare"),
		madeBy("shop/shop", "Deployment/random"), madeBy("shop/cache", "StatefulSet/redis"),
		{At: 1, Hook: &results.Hook{Kind: "Job", Name: "migrate-2"}},
	}
	pods := []struct {
		name, owner string
		ours        bool
	}{
		{"random-a", "Deployment/random", true}, {"tidy-a", "Job/tidy-2931", true}, {"bare", "", true},
		{"migrate-a", "Job/migrate-2", true}, {"redis-0", "StatefulSet/redis", false},
		{"applied-a", "Deployment/applied", false}, {"web-a", "Job/web-1", false}, {"debug", "", false},
	}
	for _, p := range pods {
		pod := &results.Pod{UID: p.name, Namespace: "shop", Name: p.name, Owner: p.owner}
		events = append(events, results.Event{At: time.Second, Pod: pod})
	}
	j := maderun.Upgrade(t, maderun.Shape{Events: events})
	timeline := render(t, "timeline", j)
	lanes := map[shown]int{}
	for _, lane := range podLanes(j, j.Timeline.End) {
		lanes[lane.UID] = lane.Release
	}
	for _, p := range pods {
		line := p.name + when(p.ours, " (1.4.2)") + " created"
		if !strings.Contains(timeline, line) {
			t.Errorf("the timeline lacks %q", line)
		}
		if release := lanes[shown(p.name)]; (release == 0) != p.ours {
			t.Errorf("the lane of %s has release %d", p.name, release)
		}
	}
}

func TestAnotherReleasesPodIsNotLaidToThisChart(t *testing.T) {
	events := []results.Event{rendering(), madeBy("shop/gateway", "Deployment/web")}
	j := maderun.Upgrade(t, maderun.Shape{Abrupt: true, Events: events})
	if len(j.Result.Incidents) == 0 {
		t.Fatal("there is no incident")
	}
	for _, in := range j.Result.Incidents {
		if in.Release != "" || culprit(j, &in) != "pod "+in.Pod || strings.Contains(in.Fix, "old release") {
			t.Errorf("%s, of release %q, with the fix %q", culprit(j, &in), in.Release, in.Fix)
		}
	}
}
