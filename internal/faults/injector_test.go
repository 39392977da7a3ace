package faults

import (
	"errors"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
)

var (
	threeNodes = layout{name: "c", size: 3, reachable: []string{"c-control-plane", "c-worker", "c-worker2"}}
	webPod     = Victim{Namespace: "shop", Pod: "web-1", UID: "0a1b-2c", IP: "10.244.3.2", Node: "c-worker"}
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if (err == nil) != (part == "") || (err != nil && !strings.Contains(err.Error(), part)) {
		t.Errorf("got %v, want %q", err, part)
	}
}

func TestTheInjectorsAreThoseOfTheCatalogue(t *testing.T) {
	for _, name := range catalogue.Names() {
		_, registered := injectors[name]
		want := catalogue.Of(name).Scope != catalogue.Deployer
		if registered != want {
			t.Errorf("%s has an injector: %t, want %t", name, registered, want)
		}
	}
	for name, injector := range injectors {
		if injector.Name != name {
			t.Errorf("%s has an injector and no entry in the catalogue", name)
		}
	}
}

func TestAttachedClusterAllowsOnlyPodFaults(t *testing.T) {
	attached := threeNodes
	attached.attached = true
	for name := range injectors {
		k, err := injectorFor(attached, name)
		if k.HitsEveryNamespace() {
			wantError(t, err, "every namespace")
			continue
		}
		wantError(t, err, "")
		wantError(t, k.validate(attached, Spec{Victim: webPod, Namespaces: []string{"shop"}}), "")
		wantError(t, k.validate(attached, Spec{Victim: webPod, Namespaces: []string{"shop2"}}),
			"outside the scenario's namespaces")
		wantError(t, k.validate(attached, Spec{Victim: webPod}), "outside the scenario's namespaces")
	}
}

func TestFaultsThatRunOnANodeNeedNodeAccess(t *testing.T) {
	for kind, want := range map[string]error{
		"delete-pod": nil, "kill-pod": clusters.ErrNoNodeAccess, "freeze-pod": clusters.ErrNoNodeAccess,
		"blackhole-pod": clusters.ErrNoNodeAccess, "packet-loss": clusters.ErrNoNodeAccess,
	} {
		_, err := injectorFor(layout{attached: true, size: 5}, kind)
		if !errors.Is(err, want) {
			t.Errorf("%s with no node access: got %v, want %v", kind, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	_, err := injectorFor(threeNodes, "interrupt-helm")
	wantError(t, err, "those are apiserver-outage, blackhole-pod")
	_, err = injectorFor(layout{name: "c", size: 2, reachable: threeNodes.reachable[:2]}, "drain-node")
	wantError(t, err, "needs 3 nodes")

	for _, test := range []struct {
		kind   string
		change func(*Spec)
		want   string
	}{
		{"packet-loss", func(s *Spec) { s.Loss = 101 }, "between 1 and 100"},
		{"packet-loss", func(s *Spec) { s.Loss = -1 }, "between 1 and 100"},
		{"packet-loss", func(s *Spec) { s.Victim.IP = "" }, "not the address"},
		{"blackhole-pod", func(s *Spec) { s.Victim.IP = "10.244.0.0/16" }, "not the address"},
		{"blackhole-pod", func(s *Spec) { s.Victim.IP = "fd00::1%a b" }, "not the address"},
		{"kill-pod", func(s *Spec) { s.Victim.IP = "" }, ""},
		{"kill-pod", func(s *Spec) { s.Victim.Pod = `web","` }, "not the namespace and name"},
		{"kill-pod", func(s *Spec) { s.Victim.Node = "" }, "not a node"},
		{"delete-pod", func(s *Spec) { s.Victim.Node = "" }, ""},
		{"delete-pod", func(s *Spec) { s.Victim.UID = "" }, "not the UID"},
		{"stop-node", func(s *Spec) { s.Victim.Node = "c-control-plane" }, "the workers are c-worker, c-worker2"},
		{"stop-node", func(s *Spec) { s.Victim = Victim{Node: "c-worker2"} }, ""},
		{"dns-outage", func(s *Spec) { s.Victim = Victim{} }, ""},
	} {
		spec := Spec{Victim: webPod}
		test.change(&spec)
		wantError(t, injectors[test.kind].validate(threeNodes, spec), test.want)
	}
}
