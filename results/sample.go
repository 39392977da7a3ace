// Package results holds the records of a run and the format of the directory that stores them.
// Every time in a record is an offset from the run's one monotonic start.
package results

import "time"

// Class says how a request ended. It follows from the response alone.
type Class string

// The classes. Unsent is the generator's own failure and is never laid to the chart.
const (
	OK           Class = "ok"
	Transport    Class = "transport"
	Platform     Class = "platform"
	Unattributed Class = "unattributed"
	Unsent       Class = "unsent"
)

// Kind says what went wrong with a request that is not OK.
type Kind string

// Kinds of transport failure.
const (
	Refused     Kind = "refused"
	Unreachable Kind = "unreachable"
	Reset       Kind = "reset"
	EOF         Kind = "eof"
	Timeout     Kind = "timeout"
	TLS         Kind = "tls"
	DNS         Kind = "dns"
	Truncated   Kind = "truncated"
	Malformed   Kind = "malformed"
)

// Kinds of complete response that missed the stream's expectation.
const (
	WrongStatus Kind = "status"
	WrongHeader Kind = "header"
	WrongBody   Kind = "body"
	// SessionRefused is a status that turns a user away, in answer to a step of a journey that carried their session.
	SessionRefused Kind = "session"
	// WrongExit is a command that exited with an error.
	WrongExit Kind = "exit"
)

// Kinds of unsent request.
const (
	OverCap     Kind = "in-flight-cap"
	NoResources Kind = "out-of-files-or-ports"
	Abandoned   Kind = "abandoned" // the run was interrupted before the request ended
	TooLate     Kind = "fell-behind"
	CannotStart Kind = "cannot-start" // a command is missing, or captured values make no request
	// With these three kinds, the request may have gone out, but what became of it says nothing of the target.
	Frozen      Kind = "generator-frozen"
	AgentLost   Kind = "agent-lost"
	AgentCutOff Kind = "agent-cut-off"
)

// Stage is how far a failed request got.
type Stage string

// The stages, in order.
const (
	Dialing   Stage = "dial"
	Handshake Stage = "handshake"
	Awaiting  Stage = "await" // connected, and no response header yet
	Reading   Stage = "read"
)

// Sample is one scheduled request. Times are stored to the microsecond.
type Sample struct {
	Stream int    // index into Run.Streams
	Seq    uint64 // from 0 within the stream
	Due    time.Duration
	// Lag is how long after Due the generator took the request up. It is the generator's doing.
	Lag time.Duration
	// Latency runs from Due to the end of the response, so it includes Lag.
	Latency time.Duration
	// Queued is the part of Latency, after Lag, spent waiting for one of the stream's connections.
	Queued time.Duration
	Class  Class
	// Status is the response's, the close code of a WebSocket that the server closed, or a command's exit code.
	Status int
	// Conn numbers the stream's dials from 1. It is 0 if the request never got as far as one.
	Conn   uint64
	Reused bool
	// Backend is the address to which the node routed the connection, if that is known.
	Backend string
	// Identity is the value of the stream's identity header on this connection's latest response.
	Identity string
	Failure  Failure // zero if Class is OK
}

// Sent is when the request went out, or its dial began.
func (s *Sample) Sent() time.Duration { return s.Due + s.Lag + s.Queued }

// Done is when the request ended.
func (s *Sample) Done() time.Duration { return s.Due + s.Latency }

// Failed reports whether the request counts against a budget.
func (s *Sample) Failed() bool { return s.Class != OK && s.Class != Unsent }

// Failure describes a request that is not OK.
type Failure struct {
	Kind      Kind
	Stage     Stage
	Component string // platform failures only
	Reason    string // platform failures only
	// Detail is the error, or the start of the body. It is the server's text: never trust it.
	Detail    string
	RequestID string
}
