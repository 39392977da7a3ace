package scenarios

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAgentsComeFromTheFileItsLegsAndTheFlags(t *testing.T) {
	const base = "to: ./chart\ntargets: [web:80/]\n"
	for name, c := range map[string]struct {
		text  string
		flags Flags
		count int
		image string
		cpu   Millicores
	}{
		"none":     {},
		"a number": {text: "agents: 4", count: 4},
		"a leg's number": {
			text: "agents: {image: a:1, cpu: 0.5}\nlegs: [{name: a, agents: 3}]", count: 3, image: "a:1", cpu: 500,
		},
		"a flag's number": {
			text: "agents: {image: a:1, cpu: 250m}", flags: Flags{Agents: 2}, count: 2, image: "a:1", cpu: 250,
		},
		"the flag's image": {text: "agents: 4", flags: Flags{AgentImage: "b:2"}, count: 4, image: "b:2"},
		"a variable's name": {
			text: "vars: {agents: 1}\nagents: ${{ agents }}\nlegs: [{name: a, vars: {agents: 3}}]", count: 3,
		},
		"a leg's default": {text: "agents: 4\nlegs: [{name: a, agents: 0}]"},
	} {
		dir := t.TempDir()
		legs, err := Load(write(t, dir, "s.yaml", base+c.text), c.flags)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		// What is saved for a replay must say the same.
		again := filepath.Join(dir, "again.yaml")
		if _, err := legs[0].WriteFile(again, ""); err != nil {
			t.Fatal(err)
		}
		saved, err := Load(again, Flags{})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, got := range []Agents{legs[0].Agents, saved[0].Agents} {
			if got.Count != c.count || got.Image != c.image || got.CPU != c.cpu {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
	for text, want := range map[string]string{
		"agents: 101":                      "up to 100 agents",
		"agents: -1":                       "agents.count",
		"agents: {count: 1, cpu: lots}":    "not an amount of CPU",
		"agents: {count: 1, patience: 1s}": "10s or more",
	} {
		_, err := Load(write(t, t.TempDir(), "s.yaml", base+text), Flags{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
