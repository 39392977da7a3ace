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

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// Label marks the objects that a probe makes. Its value is the run's ID.
const Label = "midflight.dev/probe"

// Objects are the manifests that each attempt makes its own copy of.
type Objects struct {
	manifests []*unstructured.Unstructured
	resources []apply.Resource
	run       string
}

// Locate finds where each manifest goes.
func Locate(ctx context.Context, client *apply.Objects, manifests []*unstructured.Unstructured, run string) (*Objects, error) {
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

func (o *Objects) create(ctx context.Context, i int, id string) (types.UID, error) {
	object := &unstructured.Unstructured{Object: scenarios.ExpandValues(o.manifests[i].Object, withID(id))}
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	labels[Label] = o.run
	object.SetLabels(labels)
	object.SetNamespace(o.resources[i].Namespace)
	options := metav1.CreateOptions{FieldManager: "midflight", FieldValidation: metav1.FieldValidationStrict}
	made, err := o.resources[i].Create(ctx, object, options)
	if err != nil {
		return "", err
	}
	return made.GetUID(), nil
}

// remove deletes an object, unless it is gone or another has taken its name.
func remove(ctx context.Context, resource apply.Resource, name string, uid types.UID) error {
	options := metav1.NewPreconditionDeleteOptions(string(uid))
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	err := resource.Delete(ctx, name, *options)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// tidyLimit bounds the deletions that follow an attempt's result. Sweep gets what they miss.
const tidyLimit = 15 * time.Second

// tidy goes by the label, since a creation that failed may have gone through, or met a stranger's object.
func (o *Objects) tidy(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, tidyLimit)
	defer cancel()
	for i, resource := range slices.Backward(o.resources) {
		object, err := resource.Get(ctx, o.name(i, id), metav1.GetOptions{})
		if err == nil && object.GetLabels()[Label] == o.run {
			_ = remove(ctx, resource, object.GetName(), object.GetUID())
		}
	}
}

// Sweep deletes whatever the run's attempts left behind, and gives finalizers a while.
func (o *Objects) Sweep(ctx context.Context) error {
	patience, cancel := context.WithTimeout(ctx, apply.FinalizersLimit)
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
				if err := remove(ctx, resource, object.GetName(), object.GetUID()); err != nil {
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
	made := make([]types.UID, len(w.manifests))
	for i := range w.manifests {
		if made[i], err = w.create(ctx, i, id); err != nil {
			return "create", err
		}
	}
	for i, resource := range w.resources {
		if _, err := resource.Patch(ctx, w.name(i, id), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "midflight"}); err != nil {
			return "update", err
		}
	}
	for i, resource := range slices.Backward(w.resources) {
		err = cmp.Or(err, remove(ctx, resource, w.name(i, id), made[i]))
	}
	return "delete", err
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
