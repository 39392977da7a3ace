package cause

import (
	"regexp"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// The API server's error gives the address of the webhook's Service.
var webhookAddress = regexp.MustCompile(`https://([-a-z0-9]+)\.([-a-z0-9]+)\.svc\b`)

// webhookRoutes caches the route to each webhook's Service, by namespace/name.
type webhookRoutes map[string]*timeline.Route

// callBehind recasts a failed API write as the API server's own call to the webhook, which the rules for a Service
// can then judge. A write whose error names no webhook is returned as it is.
func (routes webhookRoutes) callBehind(write *Failure) (*results.Sample, *timeline.Route) {
	detail := write.Failure.Detail
	address := webhookAddress.FindStringSubmatch(detail)
	if address == nil {
		return write.Sample, write.route
	}
	service := address[2] + "/" + address[1]
	if routes[service] == nil {
		route := write.timeline.RouteOf(results.Stream{Service: service, Probe: results.APIWrite})
		route.Behind, route.All = nil, route.Front
		routes[service] = route
	}
	call := *write.Sample
	call.Class, call.Status = results.Transport, 0
	switch {
	case strings.Contains(detail, "x509") || strings.Contains(detail, "tls:"):
		call.Failure.Kind, call.Failure.Stage = results.TLS, results.Handshake
	case strings.Contains(detail, "connection refused") || strings.Contains(detail, "no endpoints"):
		call.Failure.Kind, call.Failure.Stage = results.Refused, results.Dialing
	case strings.Contains(detail, "EOF") || strings.Contains(detail, "connection reset"):
		call.Failure.Kind, call.Failure.Stage, call.Reused = results.EOF, results.Awaiting, true
	default:
		call.Failure.Kind, call.Failure.Stage, call.Reused = results.Timeout, results.Awaiting, true
	}
	return &call, routes[service]
}
