package clusters

import (
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

func TestClusterSubnets(t *testing.T) {
	for want, networking := range map[string]v1alpha4.Networking{
		"10.244.0.0/16 10.96.0.0/16": {},

		"10.7.0.0/16 10.8.0.0/24": {PodSubnet: "10.7.0.0/16", ServiceSubnet: "10.8.0.0/24"},

		"10.244.0.0/16 fd00:10:244::/56 10.96.0.0/16 fd00:10:96::/112": {IPFamily: v1alpha4.DualStackFamily},
	} {
		kind := Config{}.kindConfig(&v1alpha4.Cluster{Networking: networking})
		if got := strings.Join(clusterSubnets(kind), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
