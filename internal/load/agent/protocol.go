// Package agent is both ends of load that comes from inside a cluster: the program in each pod, and the fleet that
// directs those programs and merges their samples. It knows nothing of Kubernetes.
//
// The two speak JSON lines over a link that may break at any time. The fleet repeats what it wants with every ping, and
// an agent keeps each batch of samples until a ping acknowledges it, so a new link takes up where the last one broke.
package agent

import (
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/midflight-dev/midflight/traffic"
)

// protocol changes with any type that crosses a link, since an image may have been built by another release.
const protocol = 4

// order is what the fleet says. Exactly one pointer is set.
type order struct {
	Ping *ping `json:",omitempty"`
	Call *call `json:",omitempty"`
}

type ping struct {
	Sent     time.Duration // on the run's clock
	Patience time.Duration
	// Have is the number of the last batch that the fleet has merged.
	Have  uint64
	Begin *begin `json:",omitempty"`
	// Stop ends the schedule, Abandon the requests in flight, and Quit the agent.
	Stop, Abandon, Quit bool
}

type begin struct {
	// Zero is what the agent's clock read at the run's offset 0.
	Zero       time.Duration
	Share      traffic.Share
	TracePorts bool
}

// call is answered once, on the link that brought it, or not at all.
type call struct {
	ID uint64
	// Part is the next piece of the streams that Begin starts, as JSON. Last says that they are then complete.
	Part []byte `json:",omitempty"`
	Last bool   `json:",omitempty"`
	// Probe is one request to send at once.
	Probe *traffic.Stream `json:",omitempty"`
}

// report is what an agent says. Exactly one pointer is set.
type report struct {
	Pong   *pong   `json:",omitempty"`
	Answer *answer `json:",omitempty"`
	Batch  *batch  `json:",omitempty"`
}

type pong struct {
	Protocol int
	Sent     time.Duration // the ping's
	Clock    time.Duration // monotonic, from the agent's start
	Wall     time.Time
	// Domain is what follows NAME.NAMESPACE in the DNS name of a Service.
	Domain string
}

type answer struct {
	ID      uint64
	Error   string   `json:",omitempty"`
	Sample  []byte   `json:",omitempty"` // a results.Batch of one
	Secrets []string `json:",omitempty"`
}

type batch struct {
	Number  uint64 // from 1
	Samples []byte // a results.Batch
	// Sockets has one for each sample, if ports are traced.
	Sockets []traffic.Socket `json:",omitempty"`
	// Secrets are the cookies and captured values that have come since the last batch.
	Secrets []string `json:",omitempty"`
	End     *end     `json:",omitempty"`
}

// end comes with an agent's last batch.
type end struct {
	Scheduled []int64
	// Early says why the agent stopped without being told to.
	Early string
}

// link is one connection between the two ends. Any goroutine may send on it, and one may receive.
type link[Out, In order | report] struct {
	io.Closer
	in *json.Decoder

	mu  sync.Mutex
	out *json.Encoder
}

func newLink[Out, In order | report](conn io.ReadWriteCloser) *link[Out, In] {
	return &link[Out, In]{Closer: conn, in: json.NewDecoder(conn), out: json.NewEncoder(conn)}
}

// send closes a link that fails, which whoever receives on it then learns.
func (l *link[Out, In]) send(message Out) (sent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.out.Encode(message); err != nil {
		l.Close()
		return false
	}
	return true
}

func (l *link[Out, In]) receive() (message In, err error) {
	err = l.in.Decode(&message)
	return message, err
}
