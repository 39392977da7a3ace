package harness_test

import (
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/scenarios"
)

// This gates a chart from its own repository's tests. Name the function TestUpgrade, and run go test -timeout 20m.
func Example() {
	_ = func(t *testing.T) {
		harness.Test(t, "", scenarios.Flags{
			From:    "../released@N-1",
			To:      "../chart",
			Images:  []string{"shop:dev"},
			Targets: []string{"web:80/"},
		}, harness.Options{})
	}
}
