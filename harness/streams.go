package harness

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"

	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

func (j *Job) prepareStreams(context.Context) error {
	var footprint traffic.Footprint
	for i, stream := range j.leg.Streams {
		built, err := j.buildRequest(stream)
		if err == nil {
			err = footprint.Add(built.Stream)
		}
		if err != nil {
			return j.leg.Errorf(fmt.Sprintf("streams[%d]", i), "%w", err)
		}
		if float64(len(built.Variants)) > stream.Rate*j.leg.Timing.Baseline.Seconds() {
			return j.leg.Errorf(fmt.Sprintf("streams[%d].vegetaTargets", i), "the baseline would not try all %d requests on the old release; raise the rate, or timing.baseline", len(built.Variants))
		}
		j.streams = append(j.streams, built)
	}
	return nil
}

func (j *Job) buildRequest(stream scenarios.Stream) (agent.Stream, error) {
	// The name that a client in the cluster would use.
	host := fmt.Sprintf("%s.%s.svc", stream.Target.Service, j.namespaceOr(stream.Target.Namespace))
	if port, err := strconv.Atoi(stream.Target.Port); err == nil && port != 80 && port != 443 {
		host += ":" + stream.Target.Port
	}
	scheme := "http://"
	if stream.TLS != nil {
		scheme = "https://"
	}
	return buildStream(stream, scheme+cmp.Or(stream.Host, host)+stream.Target.Path, j.leg.Attribution)
}

func (j *Job) describeTargeted(stream scenarios.Stream) results.Stream {
	described := describeStream(stream)
	described.Service = j.namespaceOr(stream.Target.Namespace) + "/" + stream.Target.Service
	return described
}

// buildStream turns what a user wrote into what the generator sends.
func buildStream(from scenarios.Stream, address string, rules []scenarios.Rule) (agent.Stream, error) {
	stream := agent.Stream{Stream: traffic.Stream{
		Name: from.Name, URL: address, Method: from.Method, Header: http.Header{}, Body: []byte(from.Body),
		Protocol: from.Protocol, Hold: from.Hold,
		Rate: from.Rate, Connections: from.Connections, Timeout: from.Timeout,
		IdentityHeader: from.IdentityHeader, RequestIDHeader: from.RequestIDHeader,
		Expect: traffic.Expect{Status: codes(from.Expect.Status), Body: from.Expect.Body.Pattern(), Header: map[string]*regexp.Regexp{}},
	}}
	for name, value := range from.Headers {
		stream.Header.Set(name, value)
	}
	for name, text := range from.Expect.Headers {
		stream.Expect.Header[name] = text.Pattern()
	}
	for _, rule := range rules {
		stream.Attribution = append(stream.Attribution, traffic.Rule{
			Header: rule.Header, HeaderValue: rule.Value.Pattern(), Status: codes(rule.Status), Body: rule.Body.Pattern(),
			Component: rule.Component, Reason: rule.Reason, ReasonField: rule.ReasonField,
		})
	}
	if from.VegetaTargets != "" {
		var err error
		if stream.Variants, err = traffic.ReadTargets(from.VegetaTargets); err != nil {
			return stream, err
		}
	}
	var err error
	if from.TLS != nil {
		if stream.TLS, err = readTLS(from.TLS); err != nil {
			return stream, err
		}
	}
	stream.Stream, err = stream.Open()
	return stream, err
}

func codes(statuses []scenarios.Status) (out []int) {
	for _, status := range statuses {
		out = append(out, int(status))
	}
	return out
}

func readTLS(from *scenarios.TLS) (*agent.TLS, error) {
	var failure error
	read := func(path string) []byte {
		if path == "" {
			return nil
		}
		text, err := os.ReadFile(path)
		if failure = cmp.Or(failure, err); path == from.CAFile && !x509.NewCertPool().AppendCertsFromPEM(text) {
			failure = cmp.Or(failure, fmt.Errorf("%s holds no PEM certificate", path))
		}
		return text
	}
	settings := &agent.TLS{ServerName: from.ServerName, Insecure: from.Insecure, Authorities: read(from.CAFile), Certificate: read(from.CertFile), Key: read(from.KeyFile)}
	return settings, failure
}

func describeStream(stream scenarios.Stream) results.Stream {
	return results.Stream{
		Name: stream.Name, Method: stream.Method, Target: stream.Target.String(), Rate: stream.Rate, Connections: stream.Connections, Timeout: stream.Timeout,
		Protocol: stream.Protocol, Hold: stream.Hold, Budget: *describeBudget(stream.Budget),
	}
}

func describeBudget(budget *scenarios.Budget) *results.Budget {
	return &results.Budget{
		Transport: results.Allowance(budget.Transport), Platform: results.Allowance(budget.Platform), Unattributed: results.Allowance(budget.Unattributed),
		Stalls: (*results.Allowance)(budget.Stalls), StallOver: cmp.Or(budget.StallOver, scenarios.DefaultStallOver),
	}
}
