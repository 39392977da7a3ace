package traffic

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/midflight-dev/midflight/results"
)

// encode applies the codings of a Content-Encoding header, in its order.
func encode(t *testing.T, codings, text string) string {
	t.Helper()
	for coding := range strings.SplitSeq(strings.ToLower(codings), ", ") {
		var packed bytes.Buffer
		var writer io.WriteCloser
		switch coding {
		case "gzip", "x-gzip":
			writer = gzip.NewWriter(&packed)
		case "deflate":
			writer = zlib.NewWriter(&packed)
		case "br":
			writer = brotli.NewWriterLevel(&packed, brotli.BestSpeed)
		case "zstd":
			writer, _ = zstd.NewWriter(&packed) // only a bad option fails
		default:
			continue
		}
		if _, err := io.WriteString(writer, text); err != nil || writer.Close() != nil {
			t.Fatalf("encoding as %s: %v", coding, err)
		}
		text = packed.String()
	}
	return text
}

func expecting(pattern string) Stream {
	return Stream{Expect: Expect{Body: regexp.MustCompile(pattern)}}
}

func TestAnEncodedBodyIsJudgedAsItsClientReadsIt(t *testing.T) {
	page := `{"reason":"full","padding":"` + strings.Repeat("no room, ", 40) + `"}`
	rules := []Rule{{Body: regexp.MustCompile(`(no room, ){40}`), Component: "router", ReasonField: "reason"}}
	for _, coding := range []string{"gzip", "X-Gzip", "deflate", "br", "zstd", "deflate, gzip", "identity", "utf-8"} {
		encoded := encode(t, coding, page)
		handler := func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", coding)
			if r.URL.Path == "/fails" {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprint(w, encoded)
		}
		_, second := serveHTTP2(t, false, handler)
		for _, sound := range []Stream{{URL: serve(t, handler)}, second} {
			failing := sound
			failing.URL += "/fails"
			sound.Expect = expecting("^" + regexp.QuoteMeta(page) + "$").Expect
			if got := Probe(t.Context(), sound); got.Class != results.OK {
				t.Errorf("%s %s: a sound response came to %+v", coding, sound.Protocol, got.Failure)
			}
			if got := Probe(t.Context(), failing).Failure.Detail; got != page[:maxDetail] {
				t.Errorf("%s %s: the excerpt is %q", coding, sound.Protocol, got)
			}
			failing.Attribution = rules
			if got := Probe(t.Context(), failing).Failure; got.Component != "router" || got.Reason != "full" {
				t.Errorf("%s %s: the rule came to %+v", coding, sound.Protocol, got)
			}
		}
	}
}

func TestTheEdgesOfAnEncodedBody(t *testing.T) {
	const gzipped = "Content-Encoding: gzip\r\n"
	whole := encode(t, "gzip", "hello")
	damaged, cut := whole[:len(whole)-8]+"checksum", whole[:len(whole)-4]
	// Noise does not shrink, so its first MiB takes more than a MiB on the wire.
	noise := make([]byte, maxBodyKept)
	_, _ = rand.Read(noise) // never fails
	filler := string(noise[:maxBodyKept-len("the end")])
	for name, test := range map[string]struct {
		stream              Stream
		reply, want, detail string
	}{
		"wrong text":  {expecting("bye"), reply(200, gzipped, whole), "unattributed 200 body", "hello"},
		"empty":       {expecting("^$"), reply(200, gzipped, ""), "ok 200", ""},
		"damaged":     {expecting("hello"), reply(200, gzipped, damaged), "unattributed 200 body", "not valid gzip"},
		"unfinished":  {expecting("hello"), reply(200, gzipped, cut), "unattributed 200 body", "not valid"},
		"not read":    {Stream{}, reply(200, gzipped, damaged), "ok 200", ""},
		"mislabelled": {Stream{}, reply(502, gzipped, "no healthy upstream"), "unattributed 502 status", "no healthy"},
		"within a MiB": {
			expecting("the end"), reply(200, gzipped, encode(t, "gzip", filler+"the end"+string(noise))), "ok 200", "",
		},
		"beyond a MiB": {
			expecting("the end"), reply(200, gzipped, encode(t, "gzip", filler+".the end")), "unattributed 200 body", "",
		},
	} {
		got := probeReply(t, test.stream, test.reply)
		if outcomeOf(got) != test.want || !strings.Contains(got.Failure.Detail, test.detail) {
			t.Errorf("%s: got %s %q, want %s %q", name, outcomeOf(got), got.Failure.Detail, test.want, test.detail)
		}
	}
}

func TestAHeldBodyIsDecodedAsFarAsItCame(t *testing.T) {
	stream := expecting("^(data: hello\n){50}$")
	stream.Hold = 300 * time.Millisecond
	var begun bytes.Buffer
	writer := gzip.NewWriter(&begun)
	fmt.Fprint(writer, strings.Repeat("data: hello\n", 50))
	writer.Flush()
	stream.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, begun.String())
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	if got := Probe(t.Context(), stream); got.Class != results.OK {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyWhatIsMatchedIsInflated(t *testing.T) {
	gibibyte := strings.Repeat(encode(t, "gzip", strings.Repeat("a", 1<<20)), 1<<10)
	for _, coding := range []string{"gzip", "gzip, gzip"} {
		text := reply(200, "Content-Encoding: "+coding+"\r\n", gibibyte)
		gibibyte = encode(t, "gzip", gibibyte)
		var got results.Sample
		allocated := allocatedBy(func() { got = probeReply(t, expecting("^aaaa"), text) })
		if got.Class != results.OK || allocated > 64 {
			t.Errorf("%s: got %s for %d MiB", coding, outcomeOf(got), allocated)
		}
	}
}

func TestATrailerMayBeAsLargeAsAHeader(t *testing.T) {
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n"
	trailer := func(size int) string { return "X-Trace: " + strings.Repeat("a", size) + "\r\n" }
	for _, size := range []int{1, 6_000, 500_000} {
		stream := expecting("^ok$")
		stream.Connections, stream.URL = 1, "http://"+serveRaw(t, func(conn *net.TCPConn) {
			for awaitRequest(conn) {
				fmt.Fprint(conn, chunked, trailer(size), "\r\n")
			}
		})
		c, send := newSender(t, stream)
		for range 3 {
			if got := send(); got.Class != results.OK || got.Conn != 1 {
				t.Errorf("%d bytes: got %s on dial %d", size, outcomeOf(got), got.Conn)
			}
		}
		c.pool.close()

		_, second := serveHTTP2(t, false, func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			w.Header().Set(http.TrailerPrefix+"X-Trace", strings.Repeat("a", size))
		})
		if got := Probe(t.Context(), second); got.Class != results.OK {
			t.Errorf("%d bytes over HTTP/2: got %+v", size, got)
		}
	}
	for ending, want := range map[string]string{
		trailer(6_000):                     "transport 200 truncated",
		"":                                 "transport 200 truncated",
		"no colon\r\n\r\n":                 "transport 200 malformed",
		trailer(2*maxHeaderBytes) + "\r\n": "transport 200 malformed",
	} {
		if got := outcomeOf(probeReply(t, Stream{}, chunked+ending)); got != want {
			t.Errorf("%.20q: got %s, want %s", ending, got, want)
		}
	}
}
