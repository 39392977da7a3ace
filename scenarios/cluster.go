package scenarios

import (
	"cmp"
	"regexp"
	"time"
)

// Cluster is the kind cluster to make.
type Cluster struct {
	Nodes      int    `yaml:"nodes"`
	Kubernetes string `yaml:"kubernetes"`
	NodeImage  string `yaml:"nodeImage"`
	DNSDomain  string `yaml:"dnsDomain"`
	// IngressImage is the Traefik that `via: ingress` runs.
	IngressImage string `yaml:"ingressImage"`
	// RouteLag is the least time between two of kube-proxy's syncs.
	RouteLag time.Duration `yaml:"routeLag"`
}

var kubernetesVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+$`)

const (
	largestCluster  = 16
	longestRouteLag = time.Minute
)

// removedKeys says what replaces each key that a scenario can no longer have.
var removedKeys = map[string]string{
	"cluster.access": "the load now comes from a pod, which needs no way in from this machine; delete the key",
}

// completeCluster lets kube-proxy come to rest before each hop, which takes one period for its last sync and one more.
// A hop's first change then starts a whole period. Otherwise a sync that was due anyway could hide the lag.
func (l *Leg) completeCluster() {
	rest := 2 * l.Cluster.RouteLag
	l.Timing.Baseline = max(l.Timing.Baseline, rest)
	if _, written := l.source.lines["timing.settle"]; !written {
		l.Timing.Settle = max(l.Timing.Settle, rest)
	}
}

func (c *checker) cluster() {
	cluster := c.leg.Cluster
	c.oneOf("via", cmp.Or(c.leg.Via, "service"), "service", "ingress")
	c.require(cluster.RouteLag <= longestRouteLag, "cluster.routeLag", "the route lag can be up to %s", longestRouteLag)
	c.require(cluster.RouteLag == 0 || c.leg.Timing.Settle > cluster.RouteLag, "timing.settle",
		"the settle must be longer than cluster.routeLag, %s, or the load would end before the routes do", cluster.RouteLag)
	c.require(cluster.Nodes >= 1 && cluster.Nodes <= largestCluster, "cluster.nodes",
		"a cluster has from 1 to %d nodes", largestCluster)
	c.require(cluster.DNSDomain == "" || dnsName.MatchString(cluster.DNSDomain), "cluster.dnsDomain",
		"%q is not a DNS domain", cluster.DNSDomain)
	c.require(cluster.Kubernetes == "" || kubernetesVersion.MatchString(cluster.Kubernetes), "cluster.kubernetes",
		"%q is not a full Kubernetes version, such as v1.34.3", cluster.Kubernetes)
}
