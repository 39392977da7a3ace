package faults

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/faults"
)

func (s *shop) testKillPod(t *testing.T) {
	v := s.victim(t, 1)
	s.under(t, faults.Spec{Kind: "kill-pod", Victim: v}, func(active *faults.Active, _ time.Time) {
		wantHit(t, active, v)
		eventually(t, func() error {
			pod := s.pod(t, v.Pod)
			last := pod.Status.ContainerStatuses[0].LastTerminationState.Terminated
			if last == nil || last.ExitCode != 137 || pod.DeletionTimestamp != nil || pod.Status.PodIP != v.IP {
				return fmt.Errorf("not killed in place: %+v", pod.Status)
			}
			return nil
		})
	})
}

func wantHit(t *testing.T, active *faults.Active, v faults.Victim) {
	t.Helper()
	if !slices.Contains(active.Pods, v.UID) {
		t.Errorf("%s is not among the pods hit, %v", v.UID, active.Pods)
	}
}

func (s *shop) testDeletePod(t *testing.T) {
	spec := faults.Spec{Kind: "delete-pod", Victim: s.victim(t, 1)}
	s.under(t, spec, func(active *faults.Active, _ time.Time) {
		wantHit(t, active, spec.Victim)
		if grace := s.pod(t, spec.Victim.Pod).DeletionGracePeriodSeconds; grace == nil || *grace != 30 {
			t.Errorf("the pod is not leaving with its own grace period: %v", grace)
		}
		if _, err := faults.Inject(t.Context(), s.Cluster, spec); !errors.Is(err, faults.ErrNotConfirmed) {
			t.Errorf("deleting it again: %v", err)
		}
	})
	if next := s.victim(t, 1); next.UID == spec.Victim.UID {
		t.Error("the pod was not replaced")
	}
}

// wantSilent checks that the victim's share of requests times out, and that the other pod serves.
func (s *shop) wantSilent(t *testing.T, v faults.Victim, from time.Time) {
	t.Helper()
	if seen := sample(t, s.web, from); seen.pods[v.Pod] > 0 || len(seen.pods) != 1 ||
		seen.failures["timeout"] == 0 || len(seen.failures) > 1 {
		t.Errorf("with %s silent, requests were %s", v.Pod, seen)
	}
}

func (s *shop) testSilentPod(t *testing.T, kind string) {
	v := s.victim(t, 1)
	before := restarts(s.pod(t, v.Pod))
	s.under(t, faults.Spec{Kind: kind, Victim: v}, func(active *faults.Active, inForce time.Time) {
		wantHit(t, active, v)
		s.wantSilent(t, v, inForce)
	})
	if restarts(s.pod(t, v.Pod)) != before {
		t.Error("the pod restarted")
	}
}

func (s *shop) testPacketLoss(t *testing.T) {
	v := s.victim(t, 1)
	s.under(t, faults.Spec{Kind: "packet-loss", Victim: v, Loss: 20}, func(_ *faults.Active, inForce time.Time) {
		eventually(t, func() error {
			if seen := s.web.since(inForce); seen.pods[v.Pod] < 3 || seen.failures["timeout"] < 3 {
				return fmt.Errorf("the pod should serve some requests and lose some: %s", seen)
			}
			return nil
		})
	})
}

// A roll replaces victims while their faults last. The pod must be able to leave, and Undo must not miss it.
func (s *shop) testVictimLeaves(t *testing.T) {
	ctx, v := t.Context(), s.victim(t, 2)
	pod := s.pod(t, v.Pod)
	frozen, err := faults.Inject(ctx, s.Cluster, faults.Spec{Kind: "freeze-pod", Victim: v})
	must(t, err)
	defer func() { must(t, frozen.Undo(ctx)) }()
	s.under(t, faults.Spec{Kind: "blackhole-pod", Victim: v}, func(*faults.Active, time.Time) {
		must(t, s.objects.Delete(ctx, pod, resources.WithGracePeriod(time.Second)))
		must(t, wait.For(conditions.New(s.objects).ResourceDeleted(pod), patience...))
	})
}

// A victim that is described wrongly must not be hit, nor must the pod that the wrong part belongs to.
func (s *shop) testWrongVictim(t *testing.T) {
	v, other, from := s.victim(t, 1), s.victim(t, 2), time.Now()
	wrongNamespace, wrongUID, wrongAddress := v, v, v
	wrongNamespace.Namespace, wrongUID.UID, wrongAddress.IP = "elsewhere", other.UID, other.IP
	for _, spec := range []faults.Spec{
		{Kind: "kill-pod", Victim: wrongNamespace}, {Kind: "freeze-pod", Victim: wrongUID},
		{Kind: "delete-pod", Victim: wrongUID}, {Kind: "blackhole-pod", Victim: wrongAddress},
	} {
		if _, err := faults.Inject(t.Context(), s.Cluster, spec); !errors.Is(err, faults.ErrNotConfirmed) {
			t.Errorf("%s: got %v", spec.Kind, err)
		}
	}
	if seen := sample(t, s.web, from); len(seen.failures) > 0 || s.victim(t, 1) != v {
		t.Errorf("requests were %s", seen)
	}
}

const injectorVariable = "MIDFLIGHT_TEST_INJECT_AND_WAIT"

func TestMain(m *testing.M) {
	kubeconfig := os.Getenv(injectorVariable)
	if kubeconfig == "" {
		os.Exit(m.Run())
	}
	var spec faults.Spec
	c, err := clusters.Attach(context.Background(), kubeconfig)
	if err == nil {
		err = json.Unmarshal([]byte(os.Args[1]), &spec)
	}
	if err == nil {
		_, err = faults.Inject(context.Background(), c, spec)
	}
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (s *shop) testKilledInjector(t *testing.T) {
	v := s.victim(t, 1)
	spec, err := json.Marshal(faults.Spec{Kind: "freeze-pod", Victim: v, Namespaces: []string{namespace}})
	must(t, err)
	injector := exec.CommandContext(t.Context(), os.Args[0], string(spec))
	injector.Env = append(os.Environ(), injectorVariable+"="+s.Kubeconfig())
	_, err = injector.StdinPipe()
	must(t, err)
	output, err := injector.StdoutPipe()
	must(t, err)
	must(t, injector.Start())
	if said, _ := bufio.NewReader(output).ReadString('\n'); strings.TrimSpace(said) != "<nil>" {
		t.Fatalf("the injector said %q", said)
	}
	s.wantSilent(t, v, time.Now())
	must(t, injector.Process.Kill())
	_ = injector.Wait()
	s.awaitCalm(t, time.Now())
}
