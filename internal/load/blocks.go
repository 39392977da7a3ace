package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/load/policy"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const (
	// evaluateEvery costs no request, since the policies are read from a watch.
	evaluateEvery = 50 * time.Millisecond
	// shortestBlock leaves out the moment in which Helm has applied only some of a chart's policies.
	shortestBlock = time.Second
)

// blockLog holds the times in which a NetworkPolicy stood between the agents and a target. A nil one holds none.
type blockLog struct {
	plan      *plan.Plan
	recording *recording.Recording
	current   func() []policy.Block

	mu    sync.Mutex
	spans []*blockSpan
	// unenforced is true if the targets served although a policy forbade it.
	unenforced bool
}

type blockSpan struct {
	policy.Block
	from, lastSeen time.Duration
	ended          bool
	timeouts       int
}

// watchPolicies goes without if the user may not read them, since they only explain what the load meets.
func (d *Driver) watchPolicies(ctx context.Context, agents *agents) {
	var targets []policy.Target
	for _, target := range d.targets() {
		if port := policy.Target(d.portOf(target)); !slices.Contains(targets, port) {
			targets = append(targets, port)
		}
	}
	starting, cancel := context.WithTimeout(ctx, leastPatience)
	defer cancel()
	watch, err := policy.Start(starting, d.Cluster.Client(), agents.pods[0].Object(), targets)
	if err != nil {
		d.Recording.Say("a NetworkPolicy that blocks the load will not be named: " + err.Error())
		return
	}
	d.blocks = &blockLog{plan: d.Plan, recording: d.Recording, current: watch.Blocks}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		for interrupt.Sleep(life, evaluateEvery) == nil {
			d.blocks.update()
		}
	})
	d.Recording.AddCleanup(func(context.Context) error {
		stop()
		running.Wait()
		watch.Stop()
		return nil
	})
}

// targets lists those of the streams, and of the probes that send requests.
func (d *Driver) targets() (targets []scenarios.Target) {
	for _, stream := range d.Plan.Streams {
		targets = append(targets, stream.Target)
	}
	for _, probe := range d.Plan.Probes {
		if probe.Target.Service != "" {
			targets = append(targets, probe.Target)
		}
	}
	return targets
}

func (l *blockLog) update() {
	blocks, now := l.current(), l.recording.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, span := range l.spans {
		if span.ended {
			continue
		}
		span.ended, span.lastSeen = !slices.Contains(blocks, span.Block), now
		blocks = slices.DeleteFunc(blocks, func(block policy.Block) bool { return block == span.Block })
	}
	for _, block := range blocks {
		l.spans = append(l.spans, &blockSpan{Block: block, from: now, lastSeen: now})
	}
}

// afterWarming adds to the error of a target that did not serve, and learns from targets that did.
func (l *blockLog) afterWarming(err error) error {
	if l == nil {
		return err
	}
	blocks := l.current()
	if len(blocks) == 0 {
		return err
	}
	if errors.Is(err, errNoResponse) {
		return fmt.Errorf("%w are shut out: %s (%w)", ErrAgents, l.describe(blocks[0]), err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unenforced = err == nil
	return err
}

// excuse makes a request unsent if it timed out against a policy that may shut out only midflight's pod.
func (l *blockLog) excuse(sample *results.Sample) {
	if l == nil || sample.Class != results.Transport || sample.Failure.Kind != results.Timeout {
		return
	}
	service := l.plan.Record.Streams[sample.Stream].Service
	l.mu.Lock()
	defer l.mu.Unlock()
	index := slices.IndexFunc(l.spans, func(span *blockSpan) bool {
		return span.Namespace+"/"+span.Service == service &&
			span.from <= sample.Done() && (!span.ended || sample.Due <= span.lastSeen-shortestBlock)
	})
	if index < 0 || l.unenforced {
		return
	}
	span := l.spans[index]
	span.timeouts++
	if l.isOursAlone(span.Block) {
		sample.Class = results.Unsent
		sample.Failure = results.Failure{Kind: results.AgentCutOff, Detail: l.nameOf(span.Block) + " shut the agent out"}
	}
}

// isOursAlone is false for an agent with labels, since the user has then said that it stands for their clients.
func (l *blockLog) isOursAlone(block policy.Block) bool {
	return block.AdmitsOthers && len(l.plan.Leg.Agents.Labels) == 0
}

// report records each block once, by what it did to the load.
func (l *blockLog) report() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var blocks []policy.Block
	timeouts := map[policy.Block]int{}
	for _, span := range l.spans {
		timeouts[span.Block] += span.timeouts
		if (span.timeouts > 0 || span.lastSeen-span.from >= shortestBlock) && !slices.Contains(blocks, span.Block) {
			blocks = append(blocks, span.Block)
		}
	}
	for _, block := range blocks {
		switch {
		case timeouts[block] == 0:
			l.recording.NotTested(l.nameOf(block), fmt.Sprintf("it forbids the load to %s, but this cluster let that "+
				"through; %s", l.plan.NameOf("Service", block.Namespace, block.Service), block.Advice))
		case l.isOursAlone(block):
			l.recording.Problem(fmt.Errorf("%w were shut out: %s", ErrAgents, l.describe(block)))
		default:
			l.recording.Find(results.Finding{
				Check: "network-policy", Severity: results.SeverityWarning, Object: l.nameOf(block),
				Message: fmt.Sprintf("%d requests timed out while %s.", timeouts[block], l.describe(block)),
			})
		}
	}
}

func (l *blockLog) nameOf(block policy.Block) string {
	return l.plan.NameOf("NetworkPolicy", block.PolicyNamespace, block.Policy)
}

func (l *blockLog) describe(block policy.Block) string {
	return fmt.Sprintf("%s blocks the load to %s; %s",
		l.nameOf(block), l.plan.NameOf("Service", block.Namespace, block.Service), block.Advice)
}
