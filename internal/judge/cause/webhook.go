package cause

import (
	"regexp"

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
	kind, stage := readCallError(detail)
	if kind == "" {
		return write.Sample, routes[service]
	}
	call := *write.Sample
	call.Class, call.Status, call.Failure.Kind, call.Failure.Stage = results.Transport, 0, kind, stage
	call.Reused = stage == results.Awaiting
	return &call, routes[service]
}

// callErrors are the words of Go's HTTP client, which are all that the API server passes on. The first match wins.
var callErrors = []struct {
	words *regexp.Regexp
	kind  results.Kind
	stage results.Stage
}{
	{regexp.MustCompile(`x509|tls:`), results.TLS, results.Handshake},
	{regexp.MustCompile(`connection refused|no endpoints`), results.Refused, results.Dialing},
	{regexp.MustCompile(`no route to host`), results.Unreachable, results.Dialing},
	{regexp.MustCompile(`dial tcp \S+ i/o timeout`), results.Timeout, results.Dialing},
	{
		regexp.MustCompile(`EOF|connection reset|broken pipe|GOAWAY|closed idle connection|closed network connection`),
		results.EOF, results.Awaiting,
	},
	{
		regexp.MustCompile(`deadline exceeded|i/o timeout|handshake timeout|Timeout exceeded|connection lost`),
		results.Timeout, results.Awaiting,
	},
}

// readCallError returns no kind for a call that got an answer, such as an error of the webhook's own.
func readCallError(text string) (results.Kind, results.Stage) {
	for _, known := range callErrors {
		if known.words.MatchString(text) {
			return known.kind, known.stage
		}
	}
	return "", ""
}
