package harness

import (
	"github.com/midflight-dev/midflight/internal/load/agent"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/scenarios"
)

// learnScenario makes secret what the leg took from the environment, and the logins and queries of its charts' URLs.
func (j *Job) learnScenario() {
	j.secrets.Add(j.leg.FromEnvironment()...)
	for _, ref := range append(j.leg.Refs(), j.leg.Candidate()) {
		j.secrets.AddURL(ref.Chart)
		j.secrets.AddURL(ref.Charts)
	}
}

// learnPlan keeps the plan's names readable, and looks for credentials in its values, commands and patches.
func (j *Job) learnPlan() {
	j.secrets.AddNames(j.plan.Release, j.plan.Namespace)
	for _, stream := range j.leg.Streams {
		j.secrets.AddNames(stream.Target.Service, stream.Target.Namespace)
	}
	for _, stop := range j.stops {
		info := stop.chart.Info
		j.secrets.AddNames(info.Name, info.Version, info.AppVersion)
		j.secrets.AddFoundIn(stop.values)
		j.secrets.AddFoundIn(stop.chart.Defaults())
	}
	for _, step := range j.plan.Steps {
		learnAction(j.secrets, step.Action)
	}
}

func learnAction(secrets *redact.Secrets, action scenarios.Action) {
	secrets.AddArguments(action.Run)
	if action.Patch != nil {
		secrets.AddPatch(action.Patch.Object, string(action.Patch.With))
	}
}

// learnRequests makes the streams' and probes' requests secret.
func (j *Job) learnRequests() {
	for _, stream := range j.streams {
		learnRequest(j.secrets, stream)
	}
	for _, probe := range j.probes {
		learnRequest(j.secrets, probe.request)
	}
}

func learnRequest(secrets *redact.Secrets, stream agent.Stream) {
	secrets.AddRequest(stream.URL, stream.Header, stream.Body)
	for _, variant := range stream.Variants {
		secrets.AddRequest(variant.URI, variant.Header, variant.Body)
	}
	if stream.TLS != nil {
		secrets.Add(string(stream.TLS.Key))
	}
}
