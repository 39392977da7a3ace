package traffic

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gorilla/websocket"

	"github.com/midflight-dev/midflight/results"
)

func serveHTTP2(t *testing.T, secure bool, handler http.HandlerFunc) (*httptest.Server, Stream) {
	server := httptest.NewUnstartedServer(handler)
	t.Cleanup(server.Close)
	server.EnableHTTP2 = secure
	if secure {
		server.StartTLS()
		return server, Stream{URL: server.URL, Protocol: protocolHTTP2, TLS: trusting(server)}
	}
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	return server, Stream{URL: server.URL, Protocol: protocolHTTP2}
}

func outcomeOf(s results.Sample) string {
	return strings.TrimSpace(fmt.Sprint(s.Class, " ", s.Status, " ", s.Failure.Kind))
}

// spoilHTTP2 resets a tenth of the streams, cuts a tenth short, and follows many of the rest with a GOAWAY.
func spoilHTTP2(seen *counter) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get(defaultIDHeader)
		seen.add(id)
		number, _ := strconv.ParseUint(id[len(id)/2:], 16, 64)
		switch {
		case r.ProtoMajor != 2:
			w.WriteHeader(http.StatusHTTPVersionNotSupported)
		case number%10 == 3:
			panic(http.ErrAbortHandler)
		case number%10 == 6:
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		case number%2 == 0:
			w.Header().Set("Connection", "close") // which Go's server turns into a GOAWAY
		}
	}
}

func TestHTTP2CountsEqualTheServersAndAGoAwayIsNoFailure(t *testing.T) {
	for _, secure := range []bool{false, true} {
		var seen counter
		_, stream := serveHTTP2(t, secure, spoilHTTP2(&seen))
		stream.Connections, stream.Method, stream.Body, stream.Timeout = 2, http.MethodPost, []byte("order"), patience
		// A schedule would follow a stall with a burst of handshakes, for which the server waits only 2 s.
		_, send := newSender(t, stream)
		var outcomes counter
		var senders sync.WaitGroup
		for range 4 {
			senders.Go(func() {
				for range 50 {
					outcomes.add(outcomeOf(send()))
				}
			})
		}
		senders.Wait()
		got := outcomes.counts()
		want := map[string]int{"ok 200": 160, "transport 0 reset": 20, "transport 200 truncated": 20}
		if !maps.Equal(got, want) {
			t.Errorf("TLS %t: got %v, want %v", secure, got, want)
		}
		ids := seen.counts()
		if len(ids) != 200 {
			t.Errorf("TLS %t: the server saw %d requests, want 200", secure, len(ids))
		}
		for id, times := range ids {
			if times != 1 {
				t.Fatalf("TLS %t: %s came %d times", secure, id, times)
			}
		}
	}
}

func TestAGRPCStatusIsInTheTrailers(t *testing.T) {
	_, stream := serveHTTP2(t, false, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		isGRPC := r.Header.Get("Content-Type") == "application/grpc" && r.Header.Get("Te") == "trailers"
		switch code := strings.TrimPrefix(r.URL.Path, "/"); {
		case !isGRPC || string(body) != "\x00\x00\x00\x00\x02\x08\x01":
			w.WriteHeader(http.StatusUnsupportedMediaType)
		case code == "at-once":
			w.Header().Set("Grpc-Status", "16")
		case code != "none":
			_, _ = w.Write(grpcFrame(nil))
			w.(http.Flusher).Flush()
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", code)
		}
	})
	base := stream.URL
	stream.Protocol, stream.Body = protocolGRPC, []byte{8, 1}
	for path, want := range map[string]string{
		"0": "ok 200", "14": "unattributed 503 status", "99": "unattributed 500 status",
		"at-once": "unattributed 401 status", "none": "transport 200 malformed",
	} {
		stream.URL = base + "/" + path
		if got := Probe(t.Context(), stream); outcomeOf(got) != want {
			t.Errorf("%s: got %+v, want %s", path, got, want)
		}
	}
}

func TestAHeldResponseIsCutOrEndsPolitely(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "data: hello")
		w.(http.Flusher).Flush()
		switch r.URL.Path {
		case "/cut":
			panic(http.ErrAbortHandler)
		case "/lasts":
			<-r.Context().Done()
		}
	}
	plain := httptest.NewServer(http.HandlerFunc(handler))
	defer plain.Close()
	_, second := serveHTTP2(t, false, handler)
	for _, stream := range []Stream{{URL: plain.URL}, second} {
		base := stream.URL
		for path, want := range map[string]string{"/lasts": "ok 200", "/ends": "ok 200", "/cut": "transport 200 truncated"} {
			// Only a response that lasts may reach the end of its hold, however slow the machine is.
			stream.URL, stream.Hold = base+path, patience
			if path == "/lasts" {
				stream.Hold = 300 * time.Millisecond
			}
			began := time.Now()
			got := Probe(t.Context(), stream)
			if outcomeOf(got) != want {
				t.Errorf("%s %s: got %+v, want %s", stream.Protocol, path, got, want)
			}
			if path == "/lasts" && got.Latency > time.Since(began)-stream.Hold {
				t.Errorf("%s: the latency of %s includes the hold", stream.Protocol, got.Latency)
			}
		}
	}
}

func TestAHeldBodyThatOnlyAClosingEndsWasCut(t *testing.T) {
	address := serveRaw(t, func(conn *net.TCPConn) {
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\ndata: hello\n")
		}
		conn.Close()
	})
	got := Probe(t.Context(), Stream{URL: "http://" + address, Hold: time.Minute})
	if outcomeOf(got) != "transport 200 truncated" {
		t.Errorf("got %+v", got)
	}
}

func TestAWebSocketIsCutOrClosedPolitely(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ending := strings.TrimPrefix(r.URL.Path, "/")
		if ending == "refuses" || ending == "ignores" {
			w.WriteHeader(map[string]int{"refuses": 503, "ignores": 200}[ending])
			return
		}
		socket, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer socket.Close()
		_, message, _ := socket.ReadMessage()
		_ = socket.WriteMessage(websocket.TextMessage, message)
		if code, err := strconv.Atoi(ending); err == nil {
			_ = socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""))
		}
		if ending == "silent" {
			_, _ = io.Copy(io.Discard, socket.NetConn())
		} else if ending != "cut" {
			_, _, _ = socket.ReadMessage() // answers pings, until either side closes
		}
	}))
	defer server.Close()
	for ending, want := range map[string]string{
		"lasts": "ok 101", "1001": "ok 1001", "1011": "unattributed 1011 status",
		"cut": "transport 101 truncated", "silent": "transport 101 timeout",
		"refuses": "unattributed 503 status", "ignores": "unattributed 200 status",
	} {
		// Only the cases that wait for a limit get a short one.
		stream := Stream{URL: server.URL + "/" + ending, Protocol: protocolWebSocket, Body: []byte("hello")}
		stream.Hold, stream.Timeout = patience, patience
		switch ending {
		case "lasts":
			stream.Hold = 1200 * time.Millisecond
		case "silent":
			stream.Hold, stream.Timeout = 1200*time.Millisecond, 3*time.Second
		}
		got := Probe(t.Context(), stream)
		if outcomeOf(got) != want {
			t.Errorf("%s: got %+v, want %s", ending, got, want)
		}
	}
}

func TestVegetasTargetsAreSentInTurn(t *testing.T) {
	for format, text := range map[string]string{
		"http": "\xef\xbb\xbf# two\r\nGET https://elsewhere.example/a?b=1\r\nx-team: red\r\n\r\n" +
			"POST http://elsewhere.example/c\r\n@my body\r\n",
		"json": `{"method":"GET","url":"https://elsewhere.example/a?b=1","header":{"x-team":["red"]}}` + "\n" +
			`{"method":"POST","url":"http://elsewhere.example/c","body":"b3JkZXI="}`,
	} {
		dir := t.TempDir()
		files := fstest.MapFS{"targets": {Data: []byte(text)}, "my body": {Data: []byte("order")}}
		if err := os.CopyFS(dir, files); err != nil {
			t.Fatal(err)
		}
		variants, err := ReadTargets(filepath.Join(dir, "targets"))
		if err != nil {
			t.Fatal(err)
		}
		var seen counter
		url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen.add(fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header["X-Team"], " ", string(body)))
		})
		begin(t, Options{For: 100 * time.Millisecond}, Stream{
			URL: url + "/unused", Header: http.Header{"X-Team": {"blue"}}, Variants: variants, Rate: 100, Connections: 1,
		}).finish(t)
		got := seen.counts()
		if want := map[string]int{"GET /a?b=1 [red] ": 5, "POST /c [blue] order": 5}; !maps.Equal(got, want) {
			t.Errorf("%s: got %v", format, got)
		}
	}
}
