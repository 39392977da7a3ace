package results

import "time"

// Stream describes one flow of requests. It holds no header value and no body.
type Stream struct {
	Name   string  `json:"name"`
	Method string  `json:"method"`
	Target string  `json:"target"`
	Rate   float64 `json:"rate"`
	// Connections is how many are kept alive; 0 means a fresh one for each request.
	Connections int           `json:"connections"`
	Timeout     time.Duration `json:"timeoutNs"`
	Protocol    string        `json:"protocol,omitempty"`
	Hold        time.Duration `json:"holdNs,omitempty"`
	// Service is the namespace/name of the Service under load. It is empty with no cluster.
	Service string `json:"service,omitempty"`
	Budget  Budget `json:"budget"`
	// Probe is its kind, if it is one.
	Probe string `json:"probe,omitempty"`
	// MaxGap bounds the time in which none of its requests ends well.
	MaxGap time.Duration `json:"maxGapNs,omitempty"`
}
