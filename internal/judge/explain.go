package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// story is what is told of one incident.
type story struct {
	*judge
	*incident
	route *tally
	roll  RollSpan

	evidence []string
	fix      string
	release  string
}

func (s *story) say(format string, args ...any) {
	s.evidence = append(s.evidence, fmt.Sprintf(format, args...))
}

const (
	preStopFix = "Add a preStop sleep of about 5 s, so that the pod keeps listening until routes have dropped it."
	drainFix   = "On SIGTERM, answer with Connection: close and wait for each connection to end before exiting."
	oneLater   = " The pods that leave are the old release's, so a fix first shows one upgrade later."
)

var tellers = map[results.Cause]func(*story){
	results.ExitBeforeDeregistration: (*story).exitBeforeDeregistration,
	results.KeepAliveNotDrained:      (*story).keepAliveNotDrained,
	results.InFlightCut:              (*story).inFlightCut,
	results.BlackholedConnection:     (*story).blackholed,
	results.BackendDisrupted:         (*story).backendDisrupted,
	results.ReadyTooEarly:            (*story).readyTooEarly,
	results.NoEndpoints:              (*story).noEndpoints,
	results.CapacityCollapse:         (*story).capacityCollapse,
	results.VersionSkew:              (*story).versionSkew,
	results.CredentialRotated:        (*story).credentialRotated,
	results.NewVersionBroken:         (*story).newVersionBroken,
	results.LateCrash:                (*story).lateCrash,
	results.InjectedFault:            (*story).injectedFault,
	results.Unknown:                  (*story).unknown,
}

func (j *judge) explain(in *incident) *story {
	s := &story{judge: j, incident: in, route: j.tallies[in.stream], roll: j.Timeline.rollAt(in.done.From)}
	// The fault is the new release's unless the teller finds otherwise.
	s.release = j.version(s.roll.Release)
	tellers[in.cause](s)
	if protocol := s.route.Protocol; protocol == "http2" || protocol == "grpc" {
		s.fix = strings.ReplaceAll(s.fix, "Connection: close", "GOAWAY")
	}
	s.context()
	return s
}

// blameLeaver lays a shutdown fault to the release that made the pod.
func (s *story) blameLeaver(fix string) {
	s.release, s.fix = s.VersionOf(s.pod), fix
	if !s.pod.Foreign && s.pod.Release != s.roll.Release {
		s.fix += oneLater
	}
}

// sinceDeletion is never negative: a deletion can reach the kubelet before it reaches the harness.
func (s *story) sinceDeletion(at time.Duration) string { return brief(max(0, at-s.pod.Deleted)) }

func (s *story) howItEnded() {
	hook := "no preStop hook"
	if s.pod.hasPreStop() {
		hook = "a preStop hook"
	}
	if exit, found := s.pod.lastExit(); found {
		s.say("It had %s, and had exited with code %d by %s after its deletion.", hook, exit.Code, s.sinceDeletion(exit.At))
	} else if s.pod.Removed != Never {
		s.say("It had %s, and was gone %s after its deletion.", hook, s.sinceDeletion(s.pod.Removed))
	}
}

func (s *story) exitBeforeDeregistration() {
	stopped := "listening"
	if s.class != results.Transport {
		stopped = "serving"
	}
	s.say("It had stopped %s %s after its deletion began; new connections went to it for %s more.", stopped, s.sinceDeletion(s.sent.From), brief(s.sent.length()+s.route.interval))
	s.howItEnded()
	if s.pod.hasPreStop() {
		s.blameLeaver(fmt.Sprintf("Make the preStop hook keep the pod serving for longer: routes still led to it %s after its deletion.", s.sinceDeletion(s.sent.To)))
	} else {
		s.blameLeaver(preStopFix)
	}
}

func (s *story) keepAliveNotDrained() {
	s.say("%s after its deletion began, it closed %s with no warning as a request went out.", s.sinceDeletion(s.done.From), plural(s.count, "kept-alive connection"))
	s.howItEnded()
	s.blameLeaver(drainFix + " A longer preStop sleep only delays this.")
}

func (s *story) inFlightCut() {
	s.say("%s after its deletion began, it dropped %s that it had held for up to %s.", s.sinceDeletion(s.done.From), plural(s.count, "request"), brief(s.longestWait))
	s.howItEnded()
	if killedAtDeadline(s.pod) {
		s.say("It was killed at the end of its grace period of %s.", brief(s.pod.Grace))
		s.blameLeaver("Raise terminationGracePeriodSeconds above the preStop sleep plus the longest request, and have the server exit once it has drained.")
	} else if s.route.Hold > 0 {
		s.blameLeaver("On SIGTERM, end each long-lived response properly, a WebSocket with close code 1001, before exiting.")
	} else {
		s.blameLeaver("On SIGTERM, finish the requests in flight, answering with Connection: close, before exiting.")
	}
}

func (s *story) blackholed() {
	s.say("Its connections got no FIN or reset when it went, so requests went on using them, and waited for up to %s.", brief(s.longestWait))
	s.howItEnded()
	s.blameLeaver(drainFix + " The pod's network, and any sidecar, must outlast them.")
}

func (s *story) backendDisrupted() {
	front := "The pod in front"
	if len(s.fronts) > 0 {
		front = "Pod " + s.fronts[0].Name + ", in front,"
	}
	did := "answered with an error"
	if s.class == results.Transport {
		did = "waited"
	}
	s.say("%s %s while this pod of %s was being replaced: its deletion began at %s.", front, did, s.pod.workload(), s.clock(s.pod.Deleted))
	s.howItEnded()
	if s.route.traced {
		s.say("Conntrack shows that %s is behind the pod in front.", s.pod.workload())
	} else {
		s.say("No connections between pods were traced, so that it is behind the pod in front is a guess.")
	}
	for _, service := range s.route.servicesOf(s.pod) {
		if outage, empty := service.outage(Span{s.sent.From - routeLag, s.done.To}); empty {
			s.say("Service %s had no ready pod %s.", nameOf(service.Name), s.stretch(outage))
			s.whyNoneWasReady(max(outage.From, s.pod.Deleted))
			return
		}
	}
	if !s.route.hasStandIn(s.pod) {
		s.whyNoneWasReady(s.pod.Deleted)
		return
	}
	if s.pod.hasPreStop() {
		s.blameLeaver(fmt.Sprintf("Have the callers of %s stop using a pod once it is terminating, or have the pod drain its connections on SIGTERM.", s.pod.workload()))
	} else {
		s.blameLeaver(fmt.Sprintf("Give %s a preStop sleep of about 5 s, and have it drain on SIGTERM.", s.pod.workload()))
	}
}

func (s *story) readyTooEarly() {
	s.release = s.VersionOf(s.pod)
	s.say("It turned Ready at %s and failed requests until %s after that, then healed.", s.clock(s.pod.firstReady()), brief(max(0, s.sent.To-s.pod.firstReady())))
	s.fix = "Point the readiness probe at something that succeeds only once the pod can serve."
	if !slices.ContainsFunc(s.pod.Containers, func(c results.Container) bool { return c.ReadinessProbe }) {
		s.say("It has no readiness probe, so it was Ready as soon as it started.")
		s.fix = "Add a readiness probe that succeeds only once the pod can serve."
	}
}

func (s *story) noEndpoints() {
	outage, _ := s.service.outage(Span{s.sent.From - routeLag, s.sent.To + watchLag})
	s.say("Service %s had no ready pod %s.", nameOf(s.service.Name), s.stretch(outage))
	s.whyNoneWasReady(outage.From)
}

func (s *story) whyNoneWasReady(since time.Duration) {
	s.fix = "Keep a pod ready throughout: RollingUpdate with maxUnavailable: 0, and for a StatefulSet two replicas or more."
	if s.pod == nil {
		return
	}
	before, during := s.Timeline.workloadAt(s.pod.Group, s.roll.From), s.Timeline.workloadAt(s.pod.Group, since+watchLag)
	switch state := s.pod.at(since + watchLag); {
	case state != nil && state.Ready && !state.Terminating:
		s.say("Pod %s was still Ready when it was dropped, so the Service was deleted or its selector changed.", s.pod.Name)
		s.fix = "Keep the Service, with a selector that matches the pods of both releases."
	case state != nil && !state.Terminating:
		s.say("Pod %s, the last, stopped being Ready without being deleted.", s.pod.Name)
		s.fix = "Find why its readiness probe failed; it should not depend on anything that the upgrade replaces."
	case before == nil || during == nil:
	case during.Gone || during.UID != before.UID:
		s.say("%s was deleted during the upgrade.", s.pod.workload())
		s.fix = "Roll the workload in place: keep its name, do not make it a Helm hook, and let no controller delete it."
	case during.Strategy == "Recreate":
		s.say("%s has the Recreate strategy, which ends every old pod before it starts a new one.", s.pod.workload())
		s.fix = "Use the RollingUpdate strategy, with maxUnavailable: 0."
	default:
		s.say("%s, with %s, let its last ready pod go before another was ready.", s.pod.workload(), plural(int64(during.Desired), "replica"))
	}
}

func (s *story) capacityCollapse() {
	before := s.service.lowest(Span{s.roll.From, s.roll.From})
	s.say("Service %s fell from %d ready pods to %d, and they could not keep up.", nameOf(s.service.Name), before, s.service.lowest(s.sent.widened(routeLag, watchLag)))
	s.fix = "Lower maxUnavailable, so that fewer pods are away at once."
	for _, pod := range s.service.members {
		was, now := s.Timeline.workloadAt(pod.Group, s.roll.From), s.Timeline.workloadAt(pod.Group, s.sent.From)
		if was != nil && now != nil && now.Desired < was.Desired {
			s.say("The upgrade cut %s from %d replicas to %d.", pod.workload(), was.Desired, now.Desired)
			s.fix = "Keep the replica count through the upgrade. If an autoscaler takes over, removing spec.replicas resets it to 1."
			return
		}
	}
}

func (s *story) versionSkew() {
	s.say("Both releases were serving %s. This failure came only while they were, and stopped when the old pods had gone.", s.stretch(s.route.mixed(s.roll)))
	s.fix = "Make the two releases work together: ship the side that accepts a change one release before the side that sends it."
}

func (s *story) credentialRotated() {
	s.say("The upgrade changed %s in %s at %s, and this failure began after that. Pods on the stream's path use it.", strings.Join(s.change.keys, ", "), s.change.name, s.clock(s.change.at))
	s.fix = "Keep the Secret across upgrades: read it back with lookup, or take an existing one. To rotate it, accept both values for a release."
}

func (s *story) newVersionBroken() {
	if s.pod != nil {
		s.release = s.VersionOf(s.pod)
	}
	s.say("The old release served this request throughout the baseline. New pods kept failing it after the roll was over.")
	s.fix = "Fix the new release; no rollout setting will help. Start with the pod's log."
}

func (s *story) lateCrash() {
	exit, _ := s.pod.crashDuring(Span{s.sent.From, s.done.To})
	s.say("%s", s.crashText(s.pod, exit))
	for _, line := range s.lastWords(s.pod, exit) {
		s.say("Its log before that: %s", line)
	}
	s.release, s.fix = s.VersionOf(s.pod), s.crashFix(s.pod, exit)
}

func (s *story) injectedFault() {
	s.release = ""
	on := ""
	if s.fault.Victim != "" {
		on = " on " + s.fault.Victim
	}
	s.say("The plan's %s%s took effect at %s. %s", s.fault.Kind, on, s.clock(s.fault.From), s.fault.Evidence)
	if s.sent.To > s.fault.To+routeLag {
		s.say("Requests were still failing %s after it was lifted.", brief(s.sent.To-s.fault.To))
	}
}

func (s *story) unknown() {
	s.release = ""
	switch {
	case s.Dir.Run.LoadOnly:
		s.say("No cluster was watched, so there is nothing to tie the failure to.")
	case s.before:
		s.say("It failed before the upgrade began.")
	default:
		s.say("What the cluster did around %s fits none of the known causes.", s.clock(s.sent.From))
	}
	if s.pod == nil {
		return
	}
	if exit, down := s.pod.crashDuring(Span{s.sent.From, s.done.To}); down {
		s.say("%s", s.crashText(s.pod, exit))
	} else if s.pod.Deleted <= s.done.To {
		s.say("The pod that had the connection was terminating, since %s.", s.clock(s.pod.Deleted))
	}
}
