package results

// Deployer is the tool that moved one component.
type Deployer struct {
	Component string `json:"component"`
	// Tool is "helm", or the program of a component's command.
	Tool    string `json:"tool"`
	Version string `json:"version"`
	// InstalledWith is the version that installed the old release, if that is not Version.
	InstalledWith string `json:"installedWith,omitempty"`
	// Releases are what the component was at each stop of the path.
	Releases []Deployed `json:"releases,omitempty"`
}

// Deployed is one version of a component. It has no digest if it has no chart.
type Deployed struct {
	Version string `json:"version"`
	Digest  string `json:"digest,omitempty"`
}
