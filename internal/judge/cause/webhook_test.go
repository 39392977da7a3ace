package cause

import (
	"fmt"
	"testing"
)

func TestOnlyAWebhookThatWasSilentTimedOut(t *testing.T) {
	const call = `failed calling webhook "w": failed to call webhook: Post "https://hook.shop.svc:443/?timeout=10s": `
	for _, c := range []struct{ words, want string }{
		{"tls: failed to verify certificate: x509: certificate signed by unknown authority", "tls handshake"},
		{"dial tcp 10.96.0.9:443: connect: connection refused", "refused dial"},
		{"dial tcp 10.96.0.9:443: connect: no route to host", "unreachable dial"},
		{"dial tcp 10.96.0.9:443: i/o timeout", "timeout dial"},
		{"EOF", "eof await"},
		{"write tcp 172.18.0.3:51854->10.96.0.9:443: write: broken pipe", "eof await"},
		{"http: server closed idle connection", "eof await"},
		{"http2: server sent GOAWAY and closed the connection", "eof await"},
		{"context deadline exceeded", "timeout await"},
		{"http2: client connection lost", "timeout await"},
		{"the server could not find the requested resource", " "},
	} {
		kind, stage := readCallError(call + c.words)
		if got := fmt.Sprintf("%s %s", kind, stage); got != c.want {
			t.Errorf("%q is read as %q, want %q", c.words, got, c.want)
		}
	}
}
