package harness_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/scenarios"
)

// Bad input is an error, and is found before any cluster is made.
func ExampleRun() {
	const chart = "../scenarios/reference/chart"
	legs, err := scenarios.Load("", scenarios.Flags{From: chart, To: chart, Targets: []string{"wbe:80/"}})
	if err != nil {
		panic(err)
	}
	_, err = harness.Run(context.Background(), legs[0], harness.Options{})
	_, advice, _ := strings.Cut(err.Error(), "renders ")
	fmt.Println(advice)
	// Output: no Service "wbe"; did you mean "web"?
}
