package load

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midflight-dev/midflight/internal/load/policy"
	"github.com/midflight-dev/midflight/results"
)

func blockLogOf(d *Driver, current *[]policy.Block) *blockLog {
	d.Plan.Namespace, d.Plan.Record.Streams = "shop", []results.Stream{{Service: "shop/web"}, {Service: "shop/api"}}
	return &blockLog{plan: d.Plan, recording: d.Recording, current: func() []policy.Block {
		return append([]policy.Block{}, *current...)
	}}
}

func blockOfWeb(admitsOthers bool) []policy.Block {
	return []policy.Block{{
		Target: policy.Target{Namespace: "shop", Service: "web"}, PolicyNamespace: "shop", Policy: "deny",
		AdmitsOthers: admitsOthers, Advice: "label it",
	}}
}

func TestAPolicyThatBlocksWarmingIsNamed(t *testing.T) {
	d, _ := driverOn(t, "web")
	current := blockOfWeb(true)
	err := blockLogOf(d, &current).afterWarming(d.notServed("web", results.Sample{Class: results.Transport}))
	const want = "NetworkPolicy/deny blocks the load to Service/web; label it"
	if !errors.Is(err, ErrAgents) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

type blockCase struct {
	admitsOthers, labelled, fromTheStart bool
	stream                               int
	kind                                 results.Kind
	want                                 string
}

// run returns the class of a request that failed under a block, and how that block was reported.
func (c blockCase) run(t *testing.T) string {
	d, _ := driverOn(t, "web")
	var current []policy.Block
	log := blockLogOf(d, &current)
	if c.labelled {
		d.Plan.Leg.Agents.Labels = map[string]string{"role": "client"}
	}
	if c.fromTheStart {
		current = blockOfWeb(c.admitsOthers)
	}
	if err := log.afterWarming(nil); err != nil {
		t.Fatal(err)
	}
	current = blockOfWeb(c.admitsOthers)
	log.update()
	sample := results.Sample{
		Stream: c.stream, Due: d.Recording.Now(), Latency: 2 * time.Second,
		Class: results.Transport, Failure: results.Failure{Kind: c.kind},
	}
	time.Sleep(sample.Latency)
	log.update()
	log.excuse(&sample)
	log.report()
	got := fmt.Sprint(sample.Class)
	for _, event := range recorded(t, d) {
		switch {
		case event.Problem != nil:
			got += " problem"
		case event.Finding != nil:
			got += " finding"
		case event.NotTested != nil:
			got += " not-tested"
		}
	}
	return got
}

func TestOnlyAPolicyThatShutsOutRealClientsFailsARun(t *testing.T) {
	for _, c := range []blockCase{
		{admitsOthers: true, kind: results.Timeout, want: "unsent problem"},
		{admitsOthers: false, kind: results.Timeout, want: "transport finding"},
		{admitsOthers: true, labelled: true, kind: results.Timeout, want: "transport finding"},
		{admitsOthers: true, fromTheStart: true, kind: results.Timeout, want: "transport not-tested"},
		{admitsOthers: true, kind: results.Refused, want: "transport not-tested"},
		{admitsOthers: true, stream: 1, kind: results.Timeout, want: "transport not-tested"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := c.run(t); got != c.want {
				t.Errorf("%+v: got %s", c, got)
			}
		})
	}
}
