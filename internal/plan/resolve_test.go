package plan

import (
	"testing"

	"github.com/midflight-dev/midflight/scenarios"
)

func TestAFreshInstallIsOfTheCandidateThoughThatIsTheLatest(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	legs, err := scenarios.Load("builtin:state", scenarios.Flags{Legs: []string{"sqlite-fixed"}})
	if err != nil {
		t.Fatal(err)
	}
	p, err := Resolve(t.Context(), legs[0], nil)
	if err != nil {
		t.Fatal(err)
	}
	fresh, err := p.FreshInstall(t.Context(), "-fresh")
	if err != nil {
		t.Fatal(err)
	}
	if got := fresh.Stops[0].Chart.Info.Version; got != "1.2.0" || legs[0].To.Chart != "latest" {
		t.Errorf("%s is installed for %s", got, legs[0].To.Chart)
	}
}
