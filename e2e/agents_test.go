package e2e

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

func agentsLeg(t *testing.T, name string) *scenarios.Leg {
	legs, err := scenarios.Load("builtin:agents", scenarios.Flags{Legs: []string{name}})
	if err != nil {
		t.Fatal(err)
	}
	return legs[0]
}

type request struct {
	path string
	seq  uint64
}

var tookLine = regexp.MustCompile(`took (\S+) ([0-9a-f]{16})([0-9a-f]{16})`)

// taken is the servers' own account, from their logs. A request of the warm-up is the only one of its sender.
func taken(outcome *harness.Outcome) map[request]int {
	bySender := map[string][]request{}
	for _, pod := range outcome.Timeline.Pods {
		for _, line := range tookLine.FindAllStringSubmatch(string(outcome.Dir.Log(pod.Pod, "app")), -1) {
			seq, _ := strconv.ParseUint(line[3], 16, 64)
			bySender[line[2]] = append(bySender[line[2]], request{line[1], seq})
		}
	}
	counts := map[request]int{}
	for _, requests := range bySender {
		for _, each := range requests {
			if len(requests) > 1 {
				counts[each]++
			}
		}
	}
	return counts
}

// matchesTheServers compares the two accounts request by request. The servers may have taken up to unheard
// requests of an agent that was killed before it could tell of them.
func matchesTheServers(t *testing.T, outcome *harness.Outcome, unheard int) {
	t.Helper()
	took, ok, extra := taken(outcome), 0, 0
	total := len(took)
	if err := outcome.Dir.Samples(func(s *results.Sample) {
		_, path, _ := strings.Cut(outcome.Dir.Run.Streams[s.Stream].Target, "/")
		key := request{"/" + path, s.Seq}
		switch times := took[key]; {
		case s.Class == results.OK && times == 1:
			ok++
		case s.Failure.Kind == results.AgentLost && times <= 1:
			extra += times
		default:
			t.Errorf("the servers took %v %d times, and it is recorded as %+v", key, times, s)
		}
		delete(took, key)
	}); err != nil {
		t.Fatal(err)
	}
	t.Logf("the servers took %d requests; %d are recorded as ok, and %d as a lost agent's", total, ok, extra)
	if len(took) > 0 || extra > unheard || ok == 0 {
		t.Errorf("%d that the servers took are not in the ledger, and %d are recorded as unsent", len(took), extra)
	}
}

// TestAgentsMatchTheServers has a cluster to itself, since three more nodes beside the other tests
// starve a small machine.
func TestAgentsMatchTheServers(t *testing.T) {
	cluster, err := clusters.Create(t.Context(), clusters.Config{Kubernetes: *kubernetes, Nodes: 3})
	must(t, err)
	defer func() { must(t, cluster.Delete()) }()
	t.Run("undisturbed", func(t *testing.T) {
		outcome := harness.TestLeg(t, agentsLeg(t, "sound"), harness.Options{Cluster: cluster, Out: runDir(t)})
		accounted(t, outcome)
		passes(t, outcome)
		matchesTheServers(t, outcome, 0)
		nodes, agents := map[string]bool{}, outcome.Result.Agents
		for _, agent := range agents {
			nodes[agent.Node] = true
			if max(agent.OK-agents[0].OK, agents[0].OK-agent.OK) > 10 || agent.ClockErrorMs <= 0 {
				t.Errorf("want an even share, and a clock that was measured: %+v", agent)
			}
		}
		if len(agents) != 4 || len(nodes) != 2 || outcome.Result.Access[0].Via != "cluster-ip" {
			t.Errorf("the load came from %+v by %+v", agents, outcome.Result.Access)
		}
	})
	t.Run("killed", func(t *testing.T) {
		outcome := runHarmed(t, cluster, agentsLeg(t, "sound"), signal("SIGKILL"))
		wantReason(t, outcome, `agent 2 .* was lost: .*137`)
		matchesTheServers(t, outcome, underWay(outcome))
	})
}

// underWay is the most requests that one agent can have sent and not yet told of. It follows how slow the machine was:
// each takes up to the run's worst latency to end, then waits for a batch, whose way to the harness is as slow.
func underWay(outcome *harness.Outcome) (requests int) {
	const batching = 0.03
	for i, stream := range outcome.Result.Streams {
		worst := 0.0
		for _, phase := range stream.Phases {
			worst = max(worst, phase.MaxMs/1e3)
		}
		rate := outcome.Dir.Run.Streams[i].Pace().Fastest() / float64(outcome.Dir.Run.Agents)
		requests += int(math.Ceil((2*worst + batching) * rate))
	}
	return requests
}

func TestAgents(t *testing.T) {
	expected := map[string]expectation{
		"sound":                      {elsewhere: true},
		"exit-before-deregistration": {check: catalogue["exit-before-deregistration"].check},
		"ready-too-early":            {check: catalogue["ready-too-early"].check},
		"apiserver-outage": {check: survived(false, passes, func(t *testing.T, outcome *harness.Outcome) {
			for _, agent := range outcome.Result.Agents {
				if agent.AwaySeconds >= 10 || agent.Unsent > 0 {
					t.Errorf("want it heard during the outage, and nothing missing: %+v", agent)
				}
			}
		})},
		"drain-node": {check: survived(false, passes)},
		"no-image": {check: func(t *testing.T, outcome *harness.Outcome) {
			wantVerdict(t, outcome, results.Inconclusive)
			reason := outcome.Result.Reasons[0]
			if !strings.HasPrefix(reason, "the agents did not start") || !strings.Contains(reason, "localhost:1/none:1") {
				t.Errorf("the reason is %q", reason)
			}
		}},
	}
	testLegs(t, "builtin:agents", func(leg string) expectation { return expected[leg] })
}

// harm is done to an agent's pod.
type harm func(context.Context, *clusters.Cluster, *corev1.Pod) error

// signal has containerd send one to the agent's own process.
func signal(name string) harm {
	return func(ctx context.Context, cluster *clusters.Cluster, pod *corev1.Pod) error {
		_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
		_, err := cluster.Exec(ctx, pod.Spec.NodeName, "ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", name, id)
		return err
	}
}

func deletePod(ctx context.Context, cluster *clusters.Cluster, pod *corev1.Pod) error {
	return cluster.Client().CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
}

func freezeAwhile(ctx context.Context, cluster *clusters.Cluster, pod *corev1.Pod) error {
	if err := signal("SIGSTOP")(ctx, cluster, pod); err != nil {
		return err
	}
	time.Sleep(4 * time.Second)
	return signal("SIGCONT")(ctx, cluster, pod)
}

// runHarmed does something to one agent as the upgrade begins.
func runHarmed(t *testing.T, cluster *clusters.Cluster, leg *scenarios.Leg, do harm) *harness.Outcome {
	leg.Namespace = fmt.Sprint("agents-", time.Now().UnixNano())
	var harming sync.WaitGroup
	defer harming.Wait()
	outcome := harness.TestLeg(t, leg, harness.Options{Cluster: cluster, Out: runDir(t), Progress: func(line string) {
		t.Log(line)
		if !strings.Contains(line, "upgrade to") {
			return
		}
		harming.Go(func() {
			third := metav1.ListOptions{LabelSelector: "batch.kubernetes.io/job-completion-index=2"}
			pods, err := cluster.Client().CoreV1().Pods(leg.Namespace).List(t.Context(), third)
			if err == nil {
				err = do(t.Context(), cluster, &pods.Items[0])
			}
			if err != nil {
				t.Error(err)
			}
		})
	}})
	accounted(t, outcome)
	wantVerdict(t, outcome, results.Inconclusive)
	for i, agent := range outcome.Result.Agents {
		if (agent.Unsent > 0) != (i == 2) || agent.Failed() > 0 {
			t.Errorf("want requests unsent by agent 2 alone, and no failure: %+v", agent)
		}
	}
	return outcome
}

func wantReason(t *testing.T, outcome *harness.Outcome, pattern string) {
	t.Helper()
	if !slices.ContainsFunc(outcome.Result.Reasons, regexp.MustCompile(pattern).MatchString) {
		t.Errorf("no reason is like %q: %q", pattern, outcome.Result.Reasons)
	}
}

func TestAgentsDeleted(t *testing.T) {
	notWhenShort(t)
	leg := agentsLeg(t, "sound")
	outcome := runHarmed(t, borrow(t.Context(), t, leg), leg, deletePod)
	wantReason(t, outcome, `agent 2 .* was lost: its pod was told to stop`)
	matchesTheServers(t, outcome, 0)
}

func TestAgentsFrozen(t *testing.T) {
	notWhenShort(t)
	leg := agentsLeg(t, "sound")
	for i := range leg.Streams {
		leg.Streams[i].Timeout, leg.Streams[i].Budget.Stalls = 3*time.Second, &scenarios.Allowance{}
		leg.Streams[i].Budget.StallOver = 2 * time.Second
	}
	outcome := runHarmed(t, borrow(t.Context(), t, leg), leg, freezeAwhile)
	wantReason(t, outcome, `agent 2 .* fell behind`)
}

func notWhenShort(t *testing.T) {
	if testing.Short() {
		t.Skip("make e2e runs it")
	}
	t.Parallel()
}

// Probes go through several agents in turn, and what they wrote is read back that way.
func TestAgentsProbe(t *testing.T) {
	notWhenShort(t)
	for _, name := range []string{"cold-gap", "cold-gap-fixed", "write-lost", "write-lost-fixed"} {
		flags := scenarios.Flags{Legs: []string{name}, Agents: 2, Vars: []string{operatorVariable(t)}}
		legs, err := scenarios.Load("builtin:state", flags)
		must(t, err)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testUpgrade(t, legs[0], true, withTwins(stateDefects)(name).check)
		})
	}
}
