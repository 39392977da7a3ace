package judge

import (
	"regexp"
	"strings"

	"github.com/midflight-dev/midflight/results"
)

// The API server names a webhook's Service in one of these two ways.
var webhookAddress = regexp.MustCompile(`https://([-a-z0-9]+)\.([-a-z0-9]+)\.svc\b`)

// throughWebhook recasts a failed API write as the API server's own call to the webhook, which the rules for
// a Service can then judge.
func (j *judge) throughWebhook(f *failure) {
	address := webhookAddress.FindStringSubmatch(f.Failure.Detail)
	if address == nil {
		return
	}
	service := address[2] + "/" + address[1]
	if j.webhooks[service] == nil {
		route := j.newRoute(results.Stream{Service: service, Probe: results.APIWrite})
		route.behind, route.all = nil, route.front
		j.webhooks[service] = route
	}
	call, stream := *f.Sample, *f.stream
	call.Class, call.Status, call.Failure.Stage, stream.route = results.Transport, 0, results.Dialing, j.webhooks[service]
	switch detail := f.Failure.Detail; {
	case strings.Contains(detail, "x509") || strings.Contains(detail, "tls:"):
		call.Failure.Kind, call.Failure.Stage = results.TLS, results.Handshake
	case strings.Contains(detail, "connection refused") || strings.Contains(detail, "no endpoints"):
		call.Failure.Kind = results.Refused
	case strings.Contains(detail, "EOF") || strings.Contains(detail, "connection reset"):
		call.Failure.Kind, call.Failure.Stage, call.Reused = results.EOF, results.Awaiting, true
	default:
		call.Failure.Kind, call.Failure.Stage, call.Reused = results.Timeout, results.Awaiting, true
	}
	f.Sample, f.stream = &call, &stream
}

// ofNewWork judges an attempt that is tied to no Service, or that passed through parts which no request shows.
func (f *failure) ofNewWork() diagnosis {
	if f.persists() {
		return f.blame(results.NewVersionBroken, nil)
	}
	return f.blame(results.Unknown, nil)
}
