package engine

import (
	"errors"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/results"
)

func TestWhichFaultExplainsWhichHelmError(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	fault := func(kind string, from, until int, owners ...string) strike {
		s := strike{kind: kind, from: at(from), until: at(until)}
		for _, owner := range owners {
			s.pods = append(s.pods, &results.Pod{Namespace: "ns", Owner: owner})
		}
		return s
	}
	// Helm runs from 100 s to 200 s, and its hook from 150 s.
	failure := func(err error, hook *failedHook, obstacles deploy.Obstacles) deployFailure {
		return deployFailure{
			err: err, began: at(100), came: at(200), hook: hook, obstacles: obstacles,
			webhooks: []string{"ns/Deployment/guard"}, chart: []string{"ns/Deployment/web"},
		}
	}
	migration := &failedHook{deploy.Hook{Started: at(150)}, "ns/Job/migrate", []string{"ns/StatefulSet/db"}}
	none := deploy.Obstacles{}
	var (
		refused    = failure(deploy.ErrRejected, nil, none)
		hookFailed = failure(deploy.ErrRejected, migration, none)
		hookHung   = failure(deploy.ErrTimedOut, migration, none)
		neverReady = failure(deploy.ErrTimedOut, nil, none)
		noWebhook  = failure(deploy.ErrRejected, nil, deploy.Obstacles{Webhooks: []string{"ns/guard"}})
		noServer   = failure(errors.New("EOF"), nil, deploy.Obstacles{APIServer: true})
		onlyWords  = failure(errors.New("Kubernetes cluster unreachable"), nil, none)
	)
	for name, c := range map[string]struct {
		failure deployFailure
		fault   strike
		want    bool
	}{
		"a refusal, and a kill":            {refused, fault("kill-pod", 190, 190, "Deployment/web"), false},
		"a refusal, and an outage":         {refused, fault("apiserver-outage", 110, 210), false},
		"a hook whose pod was killed":      {hookFailed, fault("kill-pod", 160, 160, "Job/migrate"), true},
		"a hook whose database was killed": {hookFailed, fault("kill-pod", 160, 160, "StatefulSet/db"), true},
		"the same, long before":            {hookFailed, fault("kill-pod", 105, 105, "StatefulSet/db"), false},
		"the same, afterwards":             {hookFailed, fault("kill-pod", 201, 201, "StatefulSet/db"), false},
		"a hook, and another pod":          {hookFailed, fault("kill-pod", 160, 160, "Deployment/web"), false},
		"a hook with no DNS":               {hookFailed, fault("dns-outage", 160, 165), true},
		"a hook after DNS was back":        {hookFailed, fault("dns-outage", 140, 145), false},
		"a hook on a stopped node":         {hookHung, fault("stop-node", 160, 165, "Job/migrate"), true},
		"a hook that hangs by itself":      {hookHung, fault("dns-outage", 160, 165), false},
		"a wait under a freeze":            {neverReady, fault("freeze-pod", 110, 210, "Deployment/web"), true},
		"a wait long after a freeze":       {neverReady, fault("freeze-pod", 110, 115, "Deployment/web"), false},
		"a wait, and a stranger's freeze":  {neverReady, fault("freeze-pod", 110, 210, "Deployment/other"), false},
		"a webhook that was killed":        {noWebhook, fault("kill-pod", 190, 190, "Deployment/guard"), true},
		"a webhook with stale routes":      {noWebhook, fault("stall-kube-proxy", 190, 210), true},
		"a webhook, and another pod":       {noWebhook, fault("kill-pod", 190, 190, "Deployment/web"), false},
		"a webhook, and no DNS":            {noWebhook, fault("dns-outage", 190, 210), false},
		"no server, in its outage":         {noServer, fault("apiserver-outage", 160, 210), true},
		"no server, and no DNS":            {noServer, fault("dns-outage", 160, 210), false},
		"only the words of an outage":      {onlyWords, fault("apiserver-outage", 160, 210), false},
	} {
		hop := &hopFaults{struck: []strike{c.fault}}
		if _, got := hop.takeCulprit(c.failure); got != c.want {
			t.Errorf("%s: explained is %t, want %t", name, got, c.want)
		}
		if _, again := hop.takeCulprit(c.failure); again {
			t.Errorf("%s: the fault explained a second failure", name)
		}
	}
}
