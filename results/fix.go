package results

import "encoding/json"

// Fix is one change that should keep an incident from happening again.
type Fix struct {
	Text string `json:"text"`
	// Object and Patch are empty if only the app can change. Patch is a strategic merge patch of Object.
	Object    *ObjectRef      `json:"object,omitempty"`
	Patch     json.RawMessage `json:"patch,omitempty"`
	AppliesTo Side            `json:"appliesTo"`
}

// ObjectRef names an object of a release. Its namespace is empty if it is the release's own.
type ObjectRef struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (o ObjectRef) String() string { return o.Kind + "/" + o.Name }

// Side says which release of an upgrade must have a fix for that upgrade, and the restart after it, to go well.
type Side string

// The sides of an upgrade.
const (
	OldSide   Side = "old"
	NewSide   Side = "new"
	BothSides Side = "both"
)

// Difference is one field of a workload or a Service that the candidate changes.
type Difference struct {
	Object string `json:"object"` // such as Deployment/web
	Field  string `json:"field"`
	// Old is empty if the candidate adds the field, and New if it drops it.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
}
