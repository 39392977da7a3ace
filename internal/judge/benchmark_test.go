package judge_test

import (
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

// Each case fails every request of the roll in a way that reaches a different depth in the list of rules.
func BenchmarkJudge(b *testing.B) {
	failAll := func(class results.Class, status int, kind results.Kind, stage results.Stage) func(*results.Sample) {
		return func(s *results.Sample) {
			if s.Due > maderun.UpgradeAt {
				s.Class, s.Status, s.Failure = class, status, results.Failure{Kind: kind, Stage: stage}
			}
		}
	}
	for _, c := range []struct {
		name string
		edit func(*results.Sample)
	}{
		{"some fail", nil},
		{"all refused", failAll(results.Transport, 0, results.Refused, results.Dialing)},
		{"all cut", failAll(results.Transport, 0, results.EOF, results.Awaiting)},
		{"all 500", failAll(results.Unattributed, 500, results.WrongStatus, results.Reading)},
	} {
		b.Run(c.name, func(b *testing.B) {
			shape := maderun.Shape{Pods: 6, Turn: 10 * time.Second, Rate: 500, Abrupt: true, Sample: c.edit}
			dir := maderun.Upgrade(b, shape).Dir
			b.ReportAllocs()
			for b.Loop() {
				judge.Judge(dir)
			}
		})
	}
}
