package scenarios

import "strings"

// cutVersion splits SOURCE@VERSION. An @ that belongs to credentials, a path or a digest splits nothing.
func cutVersion(ref string) (source, version string) {
	at := strings.LastIndex(ref, "@")
	if at <= 0 || strings.ContainsAny(ref[at:], "/:") {
		return ref, ""
	}
	return ref[:at], ref[at+1:]
}
