package scenarios

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/results"
)

// Agents send the load from pods in the release's namespace. A plain number stands for Count, and 0 for none.
type Agents struct {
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
	if l.Agents.Count == 0 {
		return
	}
	for i, stream := range l.Streams {
		c.agentTLS(fmt.Sprintf("streams[%d]", i), stream)
	}
	outage := l.apiServerFault()
	for i, probe := range l.Probes {
		path := fmt.Sprintf("probes[%d]", i)
		c.agentTLS(path, probe.Stream)
		c.require(outage == "" || probe.Kind == results.APIWrite, path,
			"a probe reaches its agent through the API server, so it cannot be sent during %s; use no agents on this leg",
			outage)
	}
}

func (c *checker) agentTLS(path string, s Stream) {
	c.require(s.TLS == nil || s.TLS.Insecure || s.TLS.CAFile != "", path+".tls",
		"an agent's image has no certificate authorities, so give caFile, or insecure: true")
}

// apiServerFault returns the kind of the leg's first fault that stops the API server, or "" if it has none.
func (l *Leg) apiServerFault() string {
	for _, hop := range l.Path {
		for _, fault := range hop.Faults {
			if catalogue.Of(fault.Kind).Breaks == catalogue.APIServer {
				return fault.Kind
			}
		}
	}
	return ""
}
