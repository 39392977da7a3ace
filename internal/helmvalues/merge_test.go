package helmvalues

import (
	"fmt"
	"strings"
	"testing"
)

func TestMergeSharesNothingWithItsLayers(t *testing.T) {
	low := Values{"a": Values{"x": 1, "y": 1}, "list": []any{Values{"k": 1}}, "gone": 1, "names": []string{"n"}}
	high := Values{"a": Values{"y": 2}, "gone": nil, "b": Values{"z": 1}}
	before := fmt.Sprint(low, high)
	merged := Merge(low, nil, high)
	if err := (Assignments{Set: []string{"a.x=3,b.z=true", "list[0].k=v"}}).ApplyTo(merged); err != nil {
		t.Fatal(err)
	}
	merged["names"].([]string)[0] = "m"
	const want = "map[a:map[x:3 y:2] b:map[z:true] gone:<nil> list:[map[k:v]] names:[m]]"
	if got := fmt.Sprint(merged); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if after := fmt.Sprint(low, high); after != before {
		t.Errorf("the layers changed from %s to %s", before, after)
	}
}

func TestApplySetDoesNotQuoteAKeyWithNoValue(t *testing.T) {
	err := Assignments{Set: []string{"alone"}}.ApplyTo(Values{})
	if err == nil || !strings.Contains(err.Error(), "no value") || strings.Contains(err.Error(), "alone") {
		t.Errorf("got %v", err)
	}
}
