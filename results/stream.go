package results

import "time"

// ProtocolTCP is the Protocol of a stream of plain bytes. Its samples have no status and no request ID.
const ProtocolTCP = "tcp"

// CommandProbe is the kind of probe that runs a command in a pod of its own.
const CommandProbe = "command"

// Stream describes one flow of requests. It holds no header value and no body.
type Stream struct {
	Name   string `json:"name"`
	Method string `json:"method"`
	Target string `json:"target"`
	// Rate holds only once any ramp is over. Pace gives the rate at other times.
	Rate float64 `json:"rate"`
	Ramp Ramp    `json:"ramp,omitzero"`
	// Connections is how many are kept alive; 0 means a fresh one for each request.
	Connections int           `json:"connections"`
	Timeout     time.Duration `json:"timeoutNs"`
	Protocol    string        `json:"protocol,omitempty"`
	Hold        time.Duration `json:"holdNs,omitempty"`
	// Service is the namespace/name of the Service under load. It is empty with no cluster.
	Service string `json:"service,omitempty"`
	Budget  Budget `json:"budget"`
	// Journey names the steps, if the stream has any. The detail of each failure starts with one of them.
	Journey []string `json:"journey,omitempty"`
	// Probe is the kind of probe, if the stream is one.
	Probe string `json:"probe,omitempty"`
	// MaxGap bounds the time in which none of its requests ends well.
	MaxGap time.Duration `json:"maxGapNs,omitempty"`
}

// Pace says when the stream's requests were due.
func (s Stream) Pace() Pace { return Pace{s.Rate, s.Ramp} }
