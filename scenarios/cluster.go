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
	// RouteLag is the least time between two of kube-proxy's syncs.
	RouteLag time.Duration `yaml:"routeLag"`
}

var kubernetesVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+$`)

const largestCluster = 16

func (c *checker) cluster() {
	cluster := c.leg.Cluster
	c.oneOf("via", cmp.Or(c.leg.Via, "service"), "service", "ingress")
	c.require(cluster.Nodes >= 1 && cluster.Nodes <= largestCluster, "cluster.nodes",
		"a cluster has from 1 to %d nodes", largestCluster)
	c.require(cluster.DNSDomain == "" || dnsName.MatchString(cluster.DNSDomain), "cluster.dnsDomain",
		"%q is not a DNS domain", cluster.DNSDomain)
	c.require(cluster.Kubernetes == "" || kubernetesVersion.MatchString(cluster.Kubernetes), "cluster.kubernetes",
		"%q is not a full Kubernetes version, such as v1.34.3", cluster.Kubernetes)
}
