package scenarios

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Agents are the pods that send the load. A plain number stands for Count.
type Agents struct {
	// Count is 0 for the default: one pod, or none on an attached cluster with no Image.
	Count int `yaml:"count"`
	// Image is one that `midflight agent-image` made. On kind, the default is built and loaded.
	Image        string            `yaml:"image"`
	PullSecret   string            `yaml:"pullSecret"`
	CPU          Millicores        `yaml:"cpu"`
	NodeSelector map[string]string `yaml:"nodeSelector"`
	// Tolerate has the keys of taints.
	Tolerate []string          `yaml:"tolerate"`
	Labels   map[string]string `yaml:"labels"`
	// Patience is how long an agent and the harness go on without hearing each other.
	Patience time.Duration `yaml:"patience"`
}

func (Agents) shortField() string { return "count" }

// Millicores is an amount of CPU, written as 500m or 0.5.
type Millicores int

// UnmarshalText reads it as Kubernetes would.
func (m *Millicores) UnmarshalText(text []byte) error {
	number, isMilli := strings.CutSuffix(string(text), "m")
	amount, err := strconv.ParseFloat(number, 64)
	if !isMilli {
		amount *= 1000
	}
	if err != nil || !(amount >= 1 && amount <= 1e6) {
		return fmt.Errorf("%q is not an amount of CPU, such as 500m or 2", text)
	}
	*m = Millicores(math.Round(amount))
	return nil
}

const (
	mostAgents = 100
	// leastPatience outlasts a link that has fallen silent, and the making of the next.
	leastPatience = 10 * time.Second
)

func (c *checker) agents() {
	l := c.leg
	c.require(l.Agents.Count <= mostAgents, "agents.count", "there can be up to %d agents", mostAgents)
	c.require(l.Agents.Patience >= leastPatience, "agents.patience",
		"the agents' patience must be %s or more", leastPatience)
}
