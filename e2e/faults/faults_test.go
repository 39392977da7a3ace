package faults

import (
	"context"
	"testing"

	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"
)

func TestFaults(t *testing.T) {
	s := &shop{}
	feature := features.New("injectors").Setup(s.open)
	// The drain and the upgrade come last, because they leave the pods unevenly spread.
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"kill-pod", s.testKillPod},
		{"delete-pod", s.testDeletePod},
		{"freeze-pod", func(t *testing.T) { s.testSilentPod(t, "freeze-pod") }},
		{"blackhole-pod", func(t *testing.T) { s.testSilentPod(t, "blackhole-pod") }},
		{"packet-loss", s.testPacketLoss},
		{"victim-leaves", s.testVictimLeaves},
		{"wrong-victim", s.testWrongVictim},
		{"killed-injector", s.testKilledInjector},
		{"dns-outage", s.testDNSOutage},
		{"apiserver-outage", s.testAPIServerOutage},
		{"stall-kube-proxy", s.testStallKubeProxy},
		{"partition-node", s.testPartitionNode},
		{"stop-node", s.testStopNode},
		{"drain-node", s.testDrainNode},
		{"interrupt-helm", s.testInterruptHelm},
	} {
		feature.Assess(test.name, func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			test.run(t)
			return ctx
		})
	}
	env.NewWithConfig(envconf.New()).Test(t, feature.Feature())
}
