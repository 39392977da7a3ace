package traffic

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestARequestsHeadIsWhatNetHTTPWouldWrite(t *testing.T) {
	lines := func(head string) []string { return slices.Sorted(strings.Lines(head)) }
	for _, stream := range []Stream{
		{URL: "http://shop"},
		{URL: "http://ann:pw@bücher.test:8080/a%2Fb/é?q=1#top"},
		{URL: "http://[::1]:/", Method: http.MethodPost},
		{URL: "http://shop/", Method: http.MethodDelete, Body: []byte("order")},
		{URL: "http://shop/", Header: http.Header{"host": {"other"}, "x-tier": {"gold", ""}, "user-agent": {""}}},
		{URL: "http://shop/", Header: http.Header{"Connection": {"close"}}},
	} {
		c, _ := newSender(t, stream)
		request, _ := c.targets[0].Request() // newClient has checked it
		c.prepare(&attempt{request: request})
		var ours, theirs bytes.Buffer
		writeHead(&ours, request)
		ours.Write(stream.Body)
		if err := request.Write(&theirs); err != nil || !slices.Equal(lines(ours.String()), lines(theirs.String())) {
			t.Errorf("got %q, want %q: %v", ours.String(), theirs.String(), err)
		}
	}
}
