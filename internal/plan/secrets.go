package plan

import (
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/traffic"
)

// learnScenario makes secret what the leg took from the environment, and the logins and queries of its charts' URLs.
func (b *builder) learnScenario() {
	b.Secrets.Add(b.Leg.FromEnvironment()...)
	for _, ref := range append(b.Leg.Refs(), b.Leg.Candidate()) {
		b.Secrets.AddURL(ref.Chart)
		b.Secrets.AddURL(ref.Charts)
	}
}

// learnPlan keeps the plan's names readable, and looks for credentials in its values, commands and patches.
func (b *builder) learnPlan() {
	b.Secrets.AddNames(b.Release, b.Namespace)
	for _, stream := range b.Leg.Streams {
		b.Secrets.AddNames(stream.Target.Service, stream.Target.Namespace)
	}
	for _, stop := range b.Stops {
		info := stop.Chart.Info
		b.Secrets.AddNames(info.Name, info.Version, info.AppVersion)
		b.Secrets.AddArguments(stop.Command)
		b.Secrets.AddFoundIn(stop.Values)
		b.Secrets.AddFoundIn(stop.Chart.Defaults())
	}
	for _, step := range b.Steps {
		b.Secrets.AddArguments(step.Action.Run)
		if patch := step.Action.Patch; patch != nil {
			b.Secrets.AddPatch(patch.Object, string(patch.With))
		}
	}
}

func (b *builder) learnRequests() {
	for _, stream := range b.Streams {
		LearnRequest(b.Secrets, stream.Request)
	}
	for _, probe := range b.Probes {
		LearnRequest(b.Secrets, probe.Request)
	}
}

// LearnRequest makes secret all that a stream sends.
func LearnRequest(secrets *redact.Secrets, stream traffic.Stream) {
	secrets.AddRequest(stream.URL, stream.Header, stream.Body)
	for _, variant := range stream.Requests() {
		secrets.AddRequest(variant.URI, variant.Header, variant.Body)
	}
	if stream.TLS != nil {
		secrets.Add(string(stream.TLS.Key))
	}
}
