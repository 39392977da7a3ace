// Package cluster tests the clusters package on real kind clusters. It needs Docker, and fails without it:
//
//	scripts/with-engine go test ./e2e/cluster
package cluster
