package faults

import (
	"math"
	"testing"
)

func binomial(n, k int, p float64) float64 {
	logFactorial := func(x int) float64 { v, _ := math.Lgamma(float64(x + 1)); return v }
	return math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) +
		float64(k)*math.Log(p) + float64(n-k)*math.Log(1-p))
}

func TestARealLossIsConfirmedAndNoLossIsNot(t *testing.T) {
	for loss := 1; loss < 100; loss++ {
		sent, doubted := datagramsToSend(loss), 0.0
		for lost := 0; lost <= sent; lost++ {
			if !plausibleLoss(loss, sent, lost) {
				doubted += binomial(sent, lost, float64(loss)/100)
			}
		}
		if doubted > 1e-8 || plausibleLoss(loss, sent, 0) {
			t.Errorf("a loss of %d%% is doubted with probability %g, or confirmed with nothing lost", loss, doubted)
		}
	}
	if plausibleLoss(100, 100, 99) || !plausibleLoss(100, 100, 100) || plausibleLoss(30, 134, 134) {
		t.Error("a blackhole must lose all, and a partial loss must not")
	}
}
