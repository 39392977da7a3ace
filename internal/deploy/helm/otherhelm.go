package helm

import "strings"

// serverSideRefusals are the words in which an upgrade fails only under server-side apply, each with its remedy.
// The API server gives most of them no Status of their own.
var serverSideRefusals = []struct{ words, advice string }{
	{"Apply failed with", "Helm 3 has no such conflicts, and Helm 4 overwrites the fields with --force-conflicts"},
	{"duplicate entries for key", "Helm 3 does not make this check, which comes with Helm 4's server-side apply"},
	{"field not declared in schema",
		"Helm 3 drops such a field with a warning, and Helm 4's server-side apply refuses it"},
	{"resource name may not be empty", "Helm 3 takes generateName, and Helm 4's server-side apply does not"},
}

// compareHelms says, of a refusal that comes with Helm 4, what Helm 3 does instead. Of any other it says nothing.
func compareHelms(refusal string) string {
	// A failed client-side patch is in other words, and a nameless object fails elsewhere under both Helms.
	if !containsAny(refusal, "server-side apply failed for object", "conflict occurred while applying object") {
		return ""
	}
	for _, known := range serverSideRefusals {
		if strings.Contains(refusal, known.words) {
			return " (" + known.advice + ")"
		}
	}
	return ""
}
