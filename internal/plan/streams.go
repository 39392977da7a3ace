package plan

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

func (b *builder) buildStreams(context.Context) error {
	var footprint traffic.Footprint
	for i, stream := range b.Leg.Streams {
		path := fmt.Sprintf("streams[%d]", i)
		request, err := BuildRequest(stream, b.urlOf(stream), b.Leg.Attribution)
		if err == nil {
			err = footprint.Add(request)
		}
		if err != nil {
			return b.Leg.Errorf(path, "%w", err)
		}
		if float64(len(request.Variants)) > stream.Rate.Pace().Count(b.Leg.Timing.Baseline) {
			return b.Leg.Errorf(path+".vegetaTargets", "the baseline would not try all %d requests on the old release; "+
				"raise the rate, or timing.baseline", len(request.Variants))
		}
		b.Streams = append(b.Streams, Stream{stream, request})
	}
	return nil
}

func (b *builder) buildProbes(ctx context.Context) error {
	for i, settings := range b.Leg.Probes {
		probe, err := b.buildProbe(ctx, settings, fmt.Sprintf("probes[%d]", i))
		if err != nil {
			return err
		}
		b.Probes = append(b.Probes, probe)
	}
	return nil
}

func (b *builder) buildProbe(ctx context.Context, settings scenarios.Probe, path string) (probe Probe, err error) {
	probe.Probe = settings
	if probe.Kind != results.APIWrite {
		probe.Request, err = BuildRequest(probe.Stream, b.urlOf(probe.Stream), b.Leg.Attribution)
		if err != nil {
			return probe, b.Leg.Errorf(path, "%w", err)
		}
	}
	if probe.Kind == results.CommandProbe {
		probe.Request.Command = &traffic.Command{Args: probe.Run}
		b.Secrets.AddArguments(probe.Run)
		for name, value := range probe.Env {
			probe.Request.Command.Env = append(probe.Request.Command.Env, name+"="+value)
			b.Secrets.Add(value)
		}
	}
	if probe.Manifest == "" {
		return probe, nil
	}
	probe.Manifests, err = b.loadManifests(ctx, probe.Manifest, 0)
	if err != nil {
		return probe, b.Leg.Errorf(path+".manifest", "%w", err)
	}
	for _, object := range probe.Manifests {
		if !scenarios.HasID(object.GetName()) {
			return probe, b.Leg.Errorf(path+".manifest", "attempts overlap, so the name of %s/%s must hold ${{ id }}",
				object.GetKind(), object.GetName())
		}
	}
	return probe, nil
}

// urlOf has the host name that a client in the cluster would use.
func (b *builder) urlOf(stream scenarios.Stream) string {
	host := fmt.Sprintf("%s.%s.svc", stream.Target.Service, b.NamespaceOr(stream.Target.Namespace))
	if port, err := strconv.Atoi(stream.Target.Port); err == nil && port != 80 && port != 443 {
		host += ":" + stream.Target.Port
	}
	scheme := "http://"
	if stream.TLS != nil {
		scheme = "https://"
	}
	return scheme + cmp.Or(stream.Host, host) + stream.Target.Path
}

// BuildRequest turns what a user wrote into what the generator sends.
func BuildRequest(from scenarios.Stream, url string, rules []scenarios.Rule) (stream traffic.Stream, err error) {
	stream = traffic.Stream{
		Name: from.Name, URL: url, Method: from.Method, Header: http.Header{}, Body: []byte(from.Body + string(from.Hex)),
		Protocol: from.Protocol, Hold: from.Hold,
		Rate: from.Rate.To, Ramp: from.Rate.Pace().Ramp, Connections: from.Connections, Timeout: from.Timeout,
		IdentityHeader: from.IdentityHeader, RequestIDHeader: from.RequestIDHeader,
		Expect: buildExpect(from.Expect), Journey: buildJourney(from.Journey), Users: from.Users,
	}
	for name, value := range from.Headers {
		stream.Header.Set(name, value)
	}
	for _, rule := range rules {
		stream.Attribution = append(stream.Attribution, traffic.Rule{
			Header: rule.Header, HeaderValue: rule.Value.Pattern(), Status: statusCodes(rule.Status),
			Body: rule.Body.Pattern(), Component: rule.Component, Reason: rule.Reason, ReasonField: rule.ReasonField,
		})
	}
	if from.VegetaTargets != "" {
		stream.Variants, err = traffic.ReadTargets(from.VegetaTargets)
	}
	if err == nil && from.TLS != nil {
		stream.TLS, err = readTLS(from.TLS)
	}
	if err == nil {
		err = stream.Validate()
	}
	return stream, err
}

func buildExpect(from scenarios.Expect) traffic.Expect {
	expect := traffic.Expect{
		Status: statusCodes(from.Status), Body: from.Body.Pattern(), Bytes: []byte(from.Hex),
		Header: map[string]*regexp.Regexp{},
	}
	for name, text := range from.Headers {
		expect.Header[name] = text.Pattern()
	}
	return expect
}

func buildJourney(from []scenarios.JourneyStep) (steps []traffic.Step) {
	for _, written := range from {
		step := traffic.Step{
			Name: written.Name, Once: written.Once, Expect: buildExpect(written.Expect),
			Variant: traffic.Variant{
				Method: written.Method, URI: written.Path, Header: http.Header{}, Body: []byte(written.Body),
			},
		}
		for name, value := range written.Headers {
			step.Header.Set(name, value)
		}
		for _, name := range slices.Sorted(maps.Keys(written.Capture)) {
			c := written.Capture[name]
			step.Captures = append(step.Captures,
				traffic.Capture{Name: name, Header: c.Header, Cookie: c.Cookie, JSON: c.JSON, Pattern: c.Matches})
		}
		steps = append(steps, step)
	}
	return steps
}

func statusCodes(statuses []scenarios.Status) (codes []int) {
	for _, status := range statuses {
		codes = append(codes, int(status))
	}
	return codes
}

func readTLS(from *scenarios.TLS) (*traffic.TLS, error) {
	var failure error
	read := func(path string) []byte {
		if path == "" {
			return nil
		}
		text, err := os.ReadFile(path)
		failure = cmp.Or(failure, err)
		return text
	}
	settings := &traffic.TLS{
		ServerName: from.ServerName, Insecure: from.Insecure,
		Authorities: read(from.CAFile), Certificate: read(from.CertFile), Key: read(from.KeyFile),
	}
	if failure == nil && from.CAFile != "" && !x509.NewCertPool().AppendCertsFromPEM(settings.Authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", from.CAFile)
	}
	return settings, failure
}

// describeStreams lists the probes after the streams, which is how samples are numbered.
func (b *builder) describeStreams() (all []results.Stream) {
	for _, stream := range b.Streams {
		described := DescribeStream(stream.Stream)
		described.Service = b.ServiceOf(stream.Target)
		all = append(all, described)
	}
	for _, probe := range b.Probes {
		described := DescribeStream(probe.Stream)
		described.Service, described.Probe, described.MaxGap = b.ServiceOf(probe.Target), probe.Kind, probe.MaxGap
		if probe.Kind == results.CommandProbe {
			described.Method = "RUN"
		}
		if probe.Kind == results.APIWrite {
			var kinds []string
			for _, object := range probe.Manifests {
				kinds = append(kinds, object.GetKind())
			}
			described.Method, described.Target, described.Service = "WRITE", strings.Join(kinds, ", "), ""
		}
		all = append(all, described)
	}
	return all
}

// DescribeStream gives a stream as the run directory holds it.
func DescribeStream(stream scenarios.Stream) results.Stream {
	described := results.Stream{
		Name: stream.Name, Method: stream.Method, Target: stream.Target.String(), Protocol: stream.Protocol,
		Rate: stream.Rate.To, Ramp: stream.Rate.Pace().Ramp, Connections: stream.Connections,
		Timeout: stream.Timeout, Hold: stream.Hold, Budget: *DescribeBudget(stream.Budget),
	}
	if stream.Protocol == results.ProtocolTCP {
		described.Method = "TCP"
	}
	for _, step := range stream.Journey {
		described.Method, described.Journey = "JOURNEY", append(described.Journey, step.Name)
	}
	return described
}
