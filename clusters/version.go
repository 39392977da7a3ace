package clusters

import (
	"regexp"
	"strings"
)

// versionTag matches a node image that is tagged with its Kubernetes version, as kind's are.
var versionTag = regexp.MustCompile(`:(v1\.\d\d\.\d+)(@|$)`)

// ExpectedVersion is the Kubernetes version that the cluster will have, or "" if nothing tells before it is made.
func (c Config) ExpectedVersion() string {
	if tag := versionTag.FindStringSubmatch(c.image()); tag != nil && c.Kubernetes == "" {
		return tag[1]
	}
	return c.Kubernetes
}

// Version is the cluster's Kubernetes version, without the suffix that a distribution adds.
func (c *Cluster) Version() string { return withoutSuffix(c.info.Kubernetes) }

func withoutSuffix(full string) string {
	version, _, _ := strings.Cut(strings.ReplaceAll(full, "+", "-"), "-")
	return version
}
