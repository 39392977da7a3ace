package catalogue

import (
	"os"
	"regexp"
	"testing"
)

func TestEveryEntryIsConsistent(t *testing.T) {
	for _, kind := range kinds {
		if Of(kind.Name) != kind {
			t.Errorf("%s is listed twice", kind.Name)
		}
		if kind.Scope == 0 {
			t.Errorf("%s has no scope", kind.Name)
		}
		if kind.Breaks != 0 && kind.Scope != Cluster {
			t.Errorf("%s breaks a shared service, so its scope must be Cluster", kind.Name)
		}
	}
}

// A newer program may have recorded a kind that this one does not know. Such a kind must excuse no failure.
func TestAnUnknownKindHasNoTraits(t *testing.T) {
	kind := Of("melt-node")
	if kind != (Kind{}) || kind.HasVictim() || kind.HitsEveryNamespace() || kind.MinNodes() != 1 {
		t.Errorf("got %+v", kind)
	}
}

func TestTheManualGivesEachKindItsTraits(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/faults.md")
	if err != nil {
		t.Fatal(err)
	}
	row := regexp.MustCompile("(?m)^\\| `(.+?)` \\| .+ \\| ?(yes|) \\| (any|zero) \\| (yes|kind only|no) \\|$")
	rows := row.FindAllStringSubmatch(string(manual), -1)
	if len(rows) == 0 {
		t.Fatal("docs/faults.md has no table of kinds")
	}
	for _, cells := range rows {
		kind := Of(cells[1])
		lasts, losesNothing, refusedWhenAttached := cells[2] == "yes", cells[3] == "zero", cells[4] == "no"
		if kind.Name == "" || kind.Lasting != lasts || kind.Graceful != losesNothing ||
			kind.HitsEveryNamespace() != refusedWhenAttached {
			t.Errorf("the manual says %s, and the catalogue %+v", cells[0], kind)
		}
	}
}
