package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/deploy/helm3"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/scenarios"
)

func namespaceTaken(name string) string {
	return fmt.Sprintf("namespace %s exists and this run did not make it; "+
		"choose another, or allow it with --existing-namespace", name)
}

func releaseTaken(plan *scenarios.Plan) string {
	return fmt.Sprintf("release %s is already in namespace %s, and this run did not install it; choose another name",
		plan.Release, plan.Namespace)
}

// checkClashes refuses a run that would change what is already on a cluster that is not its own.
// It only reads. What appears later is caught at the write, by the guard that openHelm sets.
func (j *Job) checkClashes(ctx context.Context, options Options) error {
	if options.Cluster == nil {
		return nil
	}
	check := &clashCheck{cluster: options.Cluster, written: map[string]*Job{}}
	if err := check.leg(ctx, j, options.ExistingNamespace); err != nil {
		return interruption(ctx, fmt.Errorf("looking for clashes on the cluster: %w", err))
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
	// written holds the job that is to write each object.
	written map[string]*Job
	clashes []string
}

func (c *clashCheck) leg(ctx context.Context, j *Job, existingNamespace bool) (err error) {
	if c.survey, err = apply.NewSurvey(ctx, c.cluster.RESTConfig()); err != nil {
		return err
	}
	if err := c.job(ctx, j, j.plan.Steps, existingNamespace); err != nil {
		return err
	}
	if !slices.ContainsFunc(j.plan.Steps, func(s scenarios.Step) bool { return s.Kind == scenarios.CompareFresh }) {
		return nil
	}
	fresh, err := Prepare(ctx, j.leg.FreshInstall("-fresh"), nil)
	if err != nil {
		return err
	}
	defer fresh.Close()
	installed := slices.IndexFunc(fresh.plan.Steps, func(s scenarios.Step) bool { return s.Kind == scenarios.Warm })
	return c.job(ctx, fresh, fresh.plan.Steps[:installed], false)
}

func (c *clashCheck) job(ctx context.Context, j *Job, steps []scenarios.Step, existingNamespace bool) error {
	namespace, err := c.survey.FindResource(ctx, "namespace/"+j.plan.Namespace, "")
	if err != nil {
		return err
	}
	given := existingNamespace && (namespace.Exists || namespace.Forbidden != nil)
	switch {
	case namespace.Exists && !given:
		c.clashes = append(c.clashes, namespaceTaken(j.plan.Namespace))
	case given:
		if err := c.release(j); err != nil {
			return err
		}
	}
	for _, write := range j.footprint(c.survey, steps) {
		seen, err := write.find(ctx, c.survey)
		if err != nil {
			return err
		}
		// Nothing can be in a namespace that the run must first make, whether or not the user may look there yet.
		if seen.Namespace != j.plan.Namespace || given {
			c.judge(j, write, seen)
		}
	}
	return nil
}

func (c *clashCheck) release(j *Job) error {
	helm, err := helm3.NewClient(c.cluster.RESTConfig(), j.plan.Release, j.plan.Namespace, nil)
	if err != nil {
		return err
	}
	exists, err := helm.Exists()
	if exists {
		c.clashes = append(c.clashes, releaseTaken(j.plan))
	}
	return err
}

// judge names each object once, for the first write that meets it.
func (c *clashCheck) judge(j *Job, write plannedWrite, seen apply.Sighting) {
	writer := c.written[seen.Object]
	if writer == j || (write.unplanned && !seen.Exists) {
		return
	}
	c.written[seen.Object] = j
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
