// Package spoiler is a loopback HTTP server that spoils chosen requests and keeps its own count of them,
// against which a load generator's account can be checked.
package spoiler

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"sync"
)

// Spoil is what the server does with a request, once it has read all of it.
type Spoil string

// The ways to answer.
const (
	None       Spoil = "none"       // 200 with Body
	Reset      Spoil = "reset"      // RST and no response
	Close      Spoil = "close"      // FIN and no response
	Truncate   Spoil = "truncate"   // 200 with half the promised body
	Hang       Spoil = "hang"       // nothing, until the client leaves
	Attributed Spoil = "attributed" // 503 with ComponentHeader, and Reason in the JSON field "reason"
	BareError  Spoil = "bare-error" // 500 with no ComponentHeader
	Redirect   Spoil = "redirect"   // 302 back to this server
	WrongBody  Spoil = "wrong-body" // 200 with something other than Body
)

// What the server's responses hold.
const (
	Body            = "sound"
	ComponentHeader = "X-Component"
	Component       = "router"
	Reason          = "overloaded"
	IdentityHeader  = "X-Pod"
	Identity        = "spoiler-0"
)

// All lists every way to spoil a request.
func All() []Spoil {
	return []Spoil{Reset, Close, Truncate, Hang, Attributed, BareError, Redirect, WrongBody}
}

// Plan says what to do with the nth request to arrive, counting from 1.
type Plan func(n int) Spoil

// Every spoils each nth request, taking the spoils in turn. With none, it spoils nothing.
func Every(nth int, spoils ...Spoil) Plan {
	return func(n int) Spoil {
		if len(spoils) == 0 || n%nth != 0 {
			return None
		}
		return spoils[(n/nth-1)%len(spoils)]
	}
}

// Tally is the server's own account.
type Tally struct {
	Requests int
	BySpoil  map[Spoil]int
	ByID     map[string]int // by X-Request-Id; above 1 means a replay
	ByClient map[string]int // by the connection's remote address
}

// Server is a running spoiler.
type Server struct {
	URL string

	plan   Plan
	server *http.Server
	served chan struct{}

	mu    sync.Mutex
	tally Tally
}

// Start listens on a free port of 127.0.0.1.
func Start(plan Plan) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the spoiler: %w", err)
	}
	s := &Server{
		URL: "http://" + listener.Addr().String(), plan: plan, served: make(chan struct{}),
		tally: Tally{BySpoil: map[Spoil]int{}, ByID: map[string]int{}, ByClient: map[string]int{}},
	}
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve)}
	go func() {
		defer close(s.served)
		_ = s.server.Serve(listener) // returns when closed
	}()
	return s, nil
}

// Close stops the server and cuts its connections.
func (s *Server) Close() {
	s.server.Close()
	<-s.served
}

// Tally returns a copy of the account so far. A request is counted before it is answered.
func (s *Server) Tally() Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tally
	return Tally{
		Requests: t.Requests, BySpoil: maps.Clone(t.BySpoil), ByID: maps.Clone(t.ByID), ByClient: maps.Clone(t.ByClient),
	}
}

func (s *Server) count(r *http.Request) Spoil {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Requests++
	spoil := s.plan(s.tally.Requests)
	s.tally.BySpoil[spoil]++
	s.tally.ByID[r.Header.Get("X-Request-Id")]++
	s.tally.ByClient[r.RemoteAddr]++
	return spoil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	// Closing a socket with unread data would send a reset where a plain close was meant.
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set(IdentityHeader, Identity)
	switch spoil := s.count(r); spoil {
	case None:
		fmt.Fprint(w, Body)
	case Reset, Close, Truncate:
		cut(w, spoil)
	case Hang:
		<-r.Context().Done()
		panic(http.ErrAbortHandler) // returning would send a 200
	case Attributed:
		w.Header().Set(ComponentHeader, Component)
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintf(w, `{"reason":%q}`, Reason)
	case BareError:
		http.Error(w, "broken", http.StatusInternalServerError)
	case Redirect:
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	case WrongBody:
		fmt.Fprint(w, "garbled")
	default:
		panic(fmt.Sprintf("spoiler: unknown spoil %q", spoil))
	}
}

func cut(w http.ResponseWriter, spoil Spoil) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err) // HTTP/1.1 always allows it
	}
	defer conn.Close()
	switch spoil {
	case Reset:
		_ = conn.(*net.TCPConn).SetLinger(0)
	case Truncate:
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", 2*len(Body), Body)
	}
}
