package probes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/midflight-dev/midflight/internal/release"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Label marks the objects that a probe makes. Its value is the run's ID.
const Label = "midflight.dev/probe"

// Objects are the manifests that each attempt makes its own copy of.
type Objects struct {
	manifests []*unstructured.Unstructured
	resources []release.Resource
	run       string
}

// Locate finds where each manifest goes.
func Locate(ctx context.Context, client *release.Objects, manifests []*unstructured.Unstructured, run string) (*Objects, error) {
	o := &Objects{manifests: manifests, run: run}
	for _, manifest := range manifests {
		resource, err := client.Resource(ctx, manifest)
		if err != nil {
			return nil, err
		}
		o.resources = append(o.resources, resource)
	}
	return o, nil
}

func withID(id string) map[string]string { return map[string]string{"id": id} }

func (o *Objects) name(i int, id string) string {
	return scenarios.Expand(o.manifests[i].GetName(), withID(id))
}

func (o *Objects) create(ctx context.Context, i int, id string) error {
	object := &unstructured.Unstructured{Object: scenarios.ExpandValues(o.manifests[i].Object, withID(id))}
	labels := map[string]string{Label: o.run}
	maps.Copy(labels, object.GetLabels())
	object.SetLabels(labels)
	object.SetNamespace(o.resources[i].Namespace)
	_, err := o.resources[i].Create(ctx, object, metav1.CreateOptions{FieldManager: "midflight", FieldValidation: metav1.FieldValidationStrict})
	return err
}

var inBackground = metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}

// remove deletes the first so many objects of an attempt, the last first.
func (o *Objects) remove(ctx context.Context, count int, id string) (failed error) {
	for i := count - 1; i >= 0; i-- {
		if err := o.resources[i].Delete(ctx, o.name(i, id), inBackground); err != nil && !apierrors.IsNotFound(err) {
			failed = cmp.Or(failed, err)
		}
	}
	return failed
}

// tidyLimit bounds the deletions that follow an attempt's result. Sweep gets what they miss.
const tidyLimit = 15 * time.Second

func (o *Objects) tidy(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, tidyLimit)
	defer cancel()
	_ = o.remove(ctx, len(o.manifests), id)
}

// Sweep deletes whatever the run's attempts left behind, and gives finalizers a while.
func (o *Objects) Sweep(ctx context.Context) error {
	patience, cancel := context.WithTimeout(ctx, release.FinalizersLimit)
	defer cancel()
	for _, resource := range slices.Backward(o.resources) {
		for again := true; again; {
			left, err := resource.List(ctx, metav1.ListOptions{LabelSelector: Label + "=" + o.run})
			if apierrors.IsNotFound(err) {
				break
			} else if err != nil {
				return err
			}
			for _, object := range left.Items {
				if err := resource.Delete(ctx, object.GetName(), inBackground); err != nil && !apierrors.IsNotFound(err) {
					return err
				}
			}
			again = len(left.Items) > 0 && pause(patience)
		}
	}
	return nil
}

// APIWrite creates, updates and deletes objects, and tries nothing twice.
type APIWrite struct {
	*Objects
	// Update is a merge patch.
	Update  string
	Timeout time.Duration
}

// Attempt does all three. The first to fail is the attempt's failure.
func (w APIWrite) Attempt(ctx context.Context, id string) results.Sample {
	timed, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	began := time.Now()
	verb, err := w.cycle(timed, id)
	if err == nil {
		return results.Sample{Class: results.OK, Status: http.StatusOK}
	}
	sample := classify(verb, id, err)
	sample.Latency = time.Since(began)
	w.tidy(ctx, id)
	return sample
}

func (w APIWrite) cycle(ctx context.Context, id string) (verb string, err error) {
	patch := scenarios.Expand(cmp.Or(w.Update, `{"metadata":{"annotations":{"`+Label+`":"updated"}}}`), withID(id))
	for i := range w.manifests {
		if err := w.create(ctx, i, id); err != nil {
			return "create", err
		}
	}
	for i, resource := range w.resources {
		if _, err := resource.Patch(ctx, w.name(i, id), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "midflight"}); err != nil {
			return "update", err
		}
	}
	return "delete", w.remove(ctx, len(w.manifests), id)
}

const longestDetail = 512

// classify lays what a webhook or the API server itself did to the platform.
func classify(verb, id string, err error) results.Sample {
	text := fmt.Sprintf("%s: %v", verb, err)
	failure := results.Failure{Detail: strings.ToValidUTF8(text[:min(len(text), longestDetail)], ""), RequestID: id, Stage: results.Awaiting}
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			failure.Kind = results.Timeout
		case errors.Is(err, syscall.ECONNREFUSED):
			failure.Kind, failure.Stage = results.Refused, results.Dialing
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			failure.Kind = results.EOF
		default:
			failure.Kind = results.Reset
		}
		return results.Sample{Class: results.Transport, Failure: failure}
	}
	status, class := int(answer.ErrStatus.Code), results.Platform
	switch failure.Kind, failure.Stage = results.WrongStatus, results.Reading; {
	case strings.Contains(text, "denied the request"):
		failure.Component, failure.Reason = "webhook", "denied"
	case strings.Contains(text, "webhook") && strings.Contains(text, "x509"):
		failure.Component, failure.Reason = "webhook", "untrusted"
	case strings.Contains(text, "failed calling webhook"), strings.Contains(text, "conversion webhook for"):
		failure.Component, failure.Reason = "webhook", "unreachable"
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		failure.Component, failure.Reason = "apiserver", string(answer.ErrStatus.Reason)
	default:
		class = results.Unattributed
	}
	return results.Sample{Class: class, Status: status, Failure: failure}
}
