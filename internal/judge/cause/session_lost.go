package cause

import "github.com/midflight-dev/midflight/results"

// SessionLost means that a user who had logged in before was turned away.
const SessionLost results.Cause = "session-lost"

type sessionLost struct{}

func (sessionLost) Match(f *Failure) (*Diagnosis, bool) {
	return f.blame(SessionLost, f.pod), f.Failure.Kind == results.SessionRefused
}

func (sessionLost) Explain(in *Incident) Explanation {
	e := Explanation{Release: in.newVersion()}
	e.addEvidence("From %s it turned away users who carried a session. None was turned away in the baseline.",
		in.timeline.Clock(in.sent.From))
	e.addFix("Keep sessions where every pod of both releases can read them: in a shared store, " +
		"or in a cookie whose key and format outlast the upgrade.")
	return e
}
