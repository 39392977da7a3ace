package state

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"

	"github.com/midflight-dev/midflight/internal/kube/apply"
)

const lookEvery = 500 * time.Millisecond

// sight waits until the controller has done its part or the deadline has passed. It writes nothing.
func (t *Tracker) sight(ctx context.Context, f followed, c Checkpoint, deadline time.Time) (now sighting, err error) {
	for {
		now = sighting{}
		now.object, err = f.resource.Get(ctx, f.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || (err == nil && now.object.GetDeletionTimestamp() != nil) {
			return sighting{}, nil
		} else if err != nil {
			return now, err
		}
		now.at, now.unmet = t.now(), unmetCondition(now.object, f.condition)
		if err := f.dryRuns(ctx, &now, t.within); err != nil {
			return now, err
		}
		t.mu.Lock()
		waits := f.mayBeRepaired(c, now)
		t.mu.Unlock()
		if !waits || time.Now().After(deadline) {
			break
		}
		select {
		case <-ctx.Done():
			return now, context.Cause(ctx)
		case <-time.After(lookEvery):
		}
	}
	now.templates, err = t.templatesOf(ctx, now.object)
	return now, err
}

// unmetCondition says why an object does not have a condition, for its present generation.
func unmetCondition(object *unstructured.Unstructured, condition string) string {
	if condition == "" {
		return ""
	}
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, item := range conditions {
		found, _ := item.(map[string]any)
		generation, stamped := found["observedGeneration"].(int64)
		switch {
		case found["type"] != condition:
		case found["status"] != "True":
			return fmt.Sprintf("%s is %v (%v)", condition, found["status"], cmp.Or(found["message"], found["reason"]))
		case stamped && generation < object.GetGeneration():
			return fmt.Sprintf("%s is of generation %d, and the object of %d", condition, generation, object.GetGeneration())
		default:
			return ""
		}
	}
	return "it has no condition " + condition
}

var dryRun = []string{metav1.DryRunAll}

// retryUntilHealed tries again, for a while, what may heal. An attempt that has begun is not cut short.
func retryUntilHealed(ctx context.Context, patience time.Duration, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var last error
	err := apply.UntilHealed(ctx, func() error {
		last = attempt()
		return last
	})
	return cmp.Or(last, err)
}

// isRefusal covers a webhook that never came to answer.
func isRefusal(err error) bool {
	return apply.Refused(err) || (err != nil && strings.Contains(err.Error(), "webhook"))
}

func (f followed) dryRuns(ctx context.Context, now *sighting, patience time.Duration) error {
	recreated, err := f.recreate(ctx, cmp.Or(f.manifest, f.first.object, now.object), patience)
	now.recreated = recreated
	if err != nil && !isRefusal(err) {
		return fmt.Errorf("a dry run of its creation: %w", err)
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		return retryUntilHealed(ctx, patience, func() error {
			object, err := f.resource.Get(ctx, f.name, metav1.GetOptions{})
			for pass := 0; err == nil && pass < len(now.passes); pass++ {
				object, err = f.resource.Update(ctx, object, metav1.UpdateOptions{DryRun: dryRun})
				if err == nil {
					now.passes[pass] = fieldsOf(object)
				}
			}
			return err
		})
	})
	switch {
	case isRefusal(err):
		now.refusal = err.Error()
	case apierrors.IsConflict(err): // It never stands still, which the rule on flapping reports.
		now.passes = [2]fields{}
	case err != nil:
		return fmt.Errorf("a dry run of its update: %w", err)
	}
	return nil
}

// recreate returns what a second copy of a manifest would hold, or of an object as it first was. A refusal
// says little: it may be for a port or a route that the first copy holds.
func (f followed) recreate(
	ctx context.Context, source *unstructured.Unstructured, patience time.Duration,
) (fields, error) {
	recreated := &unstructured.Unstructured{Object: maps.Clone(source.Object)}
	delete(recreated.Object, "status")
	recreated.Object["metadata"] = map[string]any{}
	recreated.SetName(f.name[:min(len(f.name), 40)] + "-dry-run")
	recreated.SetLabels(source.GetLabels())
	recreated.SetAnnotations(source.GetAnnotations())
	var copies [2]fields
	options := metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationIgnore}
	for i := range copies {
		err := retryUntilHealed(ctx, patience, func() error {
			made, err := f.resource.Create(ctx, recreated, options)
			if err == nil {
				copies[i] = fieldsOf(made)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	// What only one has is named at random, as a pod's token volume is.
	maps.DeleteFunc(copies[0], func(path, _ string) bool { return !copies[1].has(path) })
	return copies[0], nil
}

// templatesOf finds an object's workloads by its UID, in an owner reference, a label or an annotation.
func (t *Tracker) templatesOf(ctx context.Context, object *unstructured.Unstructured) (map[string]string, error) {
	settings, uid := map[string]string{}, object.GetUID()
	if object.GetNamespace() == "" {
		return settings, nil
	}
	for _, resource := range []string{"deployments", "statefulsets", "daemonsets"} {
		kind := schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: resource}
		workloads, err := t.client.Resource(kind).Namespace(object.GetNamespace()).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, workload := range workloads.Items {
			marks := slices.AppendSeq(slices.Collect(maps.Values(workload.GetLabels())), maps.Values(workload.GetAnnotations()))
			for _, owner := range workload.GetOwnerReferences() {
				marks = append(marks, string(owner.UID))
			}
			if !slices.Contains(marks, string(uid)) {
				continue
			}
			spec, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template", "spec")
			template := fields{}
			template.add("spec", spec)
			for path, value := range template {
				settings[path+"="+value] = value
			}
		}
	}
	return settings, nil
}
