package faults

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/deploy/helm"
	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/helmvalues"
)

func (s *shop) testDNSOutage(t *testing.T) {
	s.under(t, faults.Spec{Kind: "dns-outage"}, func(_ *faults.Active, inForce time.Time) {
		byName, direct := sample(t, s.proxy, inForce), sample(t, s.web, inForce)
		if len(byName.pods) > 0 || len(direct.failures) > 0 {
			t.Errorf("requests that need DNS were %s; the others were %s", byName, direct)
		}
	})
}

func (s *shop) testAPIServerOutage(t *testing.T) {
	s.under(t, faults.Spec{Kind: "apiserver-outage"}, func(_ *faults.Active, inForce time.Time) {
		for again := true; again; again = time.Since(inForce) < *hold {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			if _, err := s.Client().CoreV1().Nodes().List(ctx, metav1.ListOptions{}); err == nil {
				t.Errorf("the API server answered after %s", span(inForce, time.Now()))
			}
			<-ctx.Done()
			cancel()
		}
		if seen := sample(t, s.proxy, inForce); len(seen.failures) > 0 {
			t.Errorf("requests between pods were %s", seen)
		}
	})
}

// A pod that leaves in good order loses no request, unless the routes to it go stale.
func (s *shop) testStallKubeProxy(t *testing.T) {
	v := s.victim(t, 1)
	s.under(t, faults.Spec{Kind: "stall-kube-proxy"}, func(_ *faults.Active, inForce time.Time) {
		if seen := sample(t, s.web, inForce); len(seen.failures) > 0 {
			t.Errorf("with no change to miss, requests were %s", seen)
		}
		must(t, s.objects.Delete(t.Context(), s.pod(t, v.Pod)))
		eventually(t, func() error {
			pods := s.pods(t)
			if len(pods) != 2 || !ready(&pods[0]) || !ready(&pods[1]) || len(s.web.since(inForce).failures) == 0 {
				return errors.New("no request has failed, or the pod has no successor")
			}
			return nil
		})
		if seen := sample(t, s.web, time.Now()); seen.pods[s.victim(t, 1).Pod] > 0 || len(seen.failures) == 0 {
			t.Errorf("the routes followed the pods: requests were %s", seen)
		}
	})
	left, err := s.Client().CoreV1().Services("kube-system").List(t.Context(), metav1.ListOptions{})
	if err != nil || len(left.Items) != 1 {
		t.Errorf("kube-system should hold kube-dns alone: %v, %v", left, err)
	}
}

func (s *shop) testInterruptHelm(t *testing.T) {
	ctx, values := t.Context(), helmvalues.Values{"image": image, "warmUp": "1h"}
	wantStatus := func(want string) {
		t.Helper()
		if status, revision, err := s.helm.Status(); err != nil || fmt.Sprint(revision, " ", status) != want {
			t.Fatalf("revision %d is %s (%v), want %s", revision, status, err, want)
		}
	}
	kill, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		_, err := s.helm.UpgradeUntil(ctx, kill, deploy.Version{Chart: s.chart, Values: values}, helm.Options{Wait: true})
		ended <- err
	}()
	eventually(t, func() error {
		if len(s.pods(t)) < 3 {
			return errors.New("the upgrade has made no pod")
		}
		return nil
	})
	close(kill)
	if err := <-ended; !errors.Is(err, deploy.ErrKilled) {
		t.Fatalf("got %v", err)
	}
	wantStatus("2 pending-upgrade")

	deployed, err := s.helm.LastDeployed()
	must(t, err)
	_, err = s.helm.Rollback(ctx, deployed, helm.Options{Wait: true})
	must(t, err)
	wantStatus("3 deployed")
	s.awaitCalm(t, time.Now())
}
