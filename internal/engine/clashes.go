package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/scenarios"
)

func namespaceTaken(name string) string {
	return fmt.Sprintf("namespace %s exists and this run did not make it; "+
		"choose another, or allow it with --existing-namespace", name)
}

func releaseTaken(p *plan.Plan) string {
	return fmt.Sprintf("release %s is already in namespace %s, and this run did not install it; choose another name",
		p.Release, p.Namespace)
}

// checkClashes refuses a run that would change what is already on a cluster.
// What appears later is caught at the write, by the guard that openWrites sets.
func checkClashes(ctx context.Context, p *plan.Plan, cluster *clusters.Cluster, existingNamespace bool) error {
	check := &clashCheck{cluster: cluster, writers: map[string]*plan.Plan{}}
	if err := check.run(ctx, p, existingNamespace); err != nil {
		return interrupt.Blame(ctx, fmt.Errorf("looking for clashes on the cluster: %w", err))
	}
	if len(check.clashes) == 0 {
		return nil
	}
	list := strings.Join(check.clashes, "\n  ")
	return errors.New("the run clashes with the cluster, and has changed nothing:\n  " + list)
}

type clashCheck struct {
	cluster *clusters.Cluster
	survey  *apply.Survey
	// writers holds the plan that is to write each object: the run's own, or its fresh install's.
	writers map[string]*plan.Plan
	clashes []string
}

func (c *clashCheck) run(ctx context.Context, p *plan.Plan, existingNamespace bool) (err error) {
	c.survey, err = apply.NewSurvey(ctx, c.cluster.RESTConfig())
	if err != nil {
		return err
	}
	if err := c.checkPlan(ctx, p, existingNamespace); err != nil {
		return err
	}
	if !slices.ContainsFunc(p.Steps, func(s plan.Step) bool { return s.Kind == scenarios.CompareFresh }) {
		return nil
	}
	fresh, err := p.FreshInstall(ctx, freshSuffix)
	if err != nil {
		return err
	}
	return c.checkPlan(ctx, fresh, false)
}

func (c *clashCheck) checkPlan(ctx context.Context, p *plan.Plan, existingNamespace bool) error {
	// Nothing can be in a namespace that the run must first make, whether or not the user may look there yet.
	toMake := map[string]bool{}
	for _, release := range p.Releases() {
		isGiven, err := c.checkNamespace(ctx, release, existingNamespace)
		if err != nil {
			return err
		}
		toMake[release.Namespace] = !isGiven
	}
	for _, write := range footprintOf(p, c.survey) {
		seen, err := write.find(ctx, c.survey)
		if err != nil {
			return err
		}
		if !toMake[seen.Namespace] {
			c.checkWrite(p, write, seen)
		}
	}
	return nil
}

// checkNamespace reports whether a release goes into a namespace that is there, with the user's leave.
func (c *clashCheck) checkNamespace(ctx context.Context, p *plan.Plan, existingNamespace bool) (bool, error) {
	namespace, err := c.survey.FindResource(ctx, "namespace/"+p.Namespace, "")
	if err != nil {
		return false, err
	}
	if existingNamespace && (namespace.Exists || namespace.Forbidden != nil) {
		return true, c.checkRelease(p)
	}
	if namespace.Exists && !slices.Contains(c.clashes, namespaceTaken(p.Namespace)) {
		c.clashes = append(c.clashes, namespaceTaken(p.Namespace))
	}
	return false, nil
}

func (c *clashCheck) checkRelease(p *plan.Plan) error {
	exists, err := releaseExists(c.cluster, p)
	if exists {
		c.clashes = append(c.clashes, releaseTaken(p))
	}
	return err
}

// checkWrite names each object once, for the first write that meets it.
func (c *clashCheck) checkWrite(p *plan.Plan, write plannedWrite, seen apply.Sighting) {
	writer := c.writers[seen.Object]
	if writer == p || (write.unplanned && !seen.Exists) {
		return
	}
	c.writers[seen.Object] = p
	var clash string
	switch {
	case seen.Exists && writer == nil:
		clash = fmt.Sprintf("%s is there already, and %s", seen.Object, write.harm)
	case seen.Forbidden != nil && writer == nil:
		clash = fmt.Sprintf("%s cannot be looked for, and %s: %v", seen.Object, write.harm, seen.Forbidden)
	case writer != nil && !seen.Exists && !write.fleeting:
		clash = seen.Object + " would belong to both the release and its fresh install; set skipFreshInstall"
	default:
		return
	}
	c.clashes = append(c.clashes, clash)
}
