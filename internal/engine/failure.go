package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/kube/observe"
	"github.com/midflight-dev/midflight/internal/load"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// These are Kubernetes' own words, for which it has no fields.
var (
	lacksImage = regexp.MustCompile(`ErrImage(Never)?Pull|ImagePullBackOff`)
	overQuota  = regexp.MustCompile(`exceeded quota`)
)

// recordFailure records a failed step: as a finding if the candidate is at fault, and otherwise as a problem.
func (e *env) recordFailure(ctx context.Context, planned plan.Step, err error) {
	if errors.Is(err, errBaselineFailed) || errors.Is(err, errRollbackDue) {
		return
	}
	if problem := e.notTheCandidates(ctx, planned, err); problem != nil {
		e.Problem(problem)
		return
	}
	finding := results.Finding{Severity: results.SeverityError}
	stuck, isStuck := errors.AsType[*observe.Stuck](err)
	switch {
	case isStuck:
		finding.Check, finding.Object, finding.Message = results.RolloutStuck, stuck.Object, stuck.Reason+e.imageHint(err)
	case errors.Is(err, deploy.ErrRejected), planned.Kind == scenarios.Apply && apierrors.IsInvalid(err):
		finding.Check, finding.Object, finding.Message = "upgrade-rejected", "Release/"+e.plan.Of(planned).Release,
			err.Error()
	default:
		e.Problem(fmt.Errorf("%s: %w", planned.Title, err))
		return
	}
	e.Find(finding)
}

// notTheCandidates returns a problem if the failure cannot be laid to the candidate, whatever its kind.
func (e *env) notTheCandidates(ctx context.Context, planned plan.Step, err error) error {
	if ctx.Err() != nil || errors.Is(err, load.ErrAgents) {
		return interrupt.Blame(ctx, err)
	}
	if supporting, supports := steps[planned.Kind].(supportingStep); supports {
		if problem := supporting.problem(planned, err); problem != nil {
			return problem
		}
	}
	stuck, isStuck := errors.AsType[*observe.Stuck](err)
	switch {
	case e.clusterProblem() != nil:
		return fmt.Errorf("%s, on a cluster that did not run the release as it was given: %w", planned.Title, err)
	case isStuck && stuck.Lacks != "":
		return fmt.Errorf("the test cluster lacks %s: %w%s", stuck.Lacks, err, e.imageHint(err))
	case planned.Stop == 0 && planned.Component != "":
		return fmt.Errorf("component %s did not install: %w%s", planned.Component, err, e.imageHint(err))
	case planned.Stop == 0:
		return fmt.Errorf("the old release did not install: %w%s", err, e.imageHint(err))
	case isStuck && e.plan.AgentNamespace() == e.plan.Namespace && overQuota.MatchString(stuck.Reason):
		return fmt.Errorf("%w may have taken the room that the rollout needs: %w", load.ErrAgents, err)
	}
	return nil
}

func (e *env) imageHint(err error) string {
	stuck, isStuck := errors.AsType[*observe.Stuck](err)
	if isStuck && lacksImage.MatchString(stuck.Reason) && len(e.lease.Cluster().Nodes()) > 0 {
		return "; if the image is only in your engine, give it as --load-image, or under images:"
	}
	return ""
}
