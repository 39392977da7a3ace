package probes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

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
		made[i], err = w.create(ctx, i, id)
		if err != nil {
			return "create", err
		}
	}
	options := metav1.PatchOptions{FieldManager: "midflight"}
	for i, resource := range w.resources {
		if _, err := resource.Patch(ctx, w.name(i, id), types.MergePatchType, []byte(patch), options); err != nil {
			return "update", err
		}
	}
	for i, resource := range slices.Backward(w.resources) {
		err = cmp.Or(err, remove(ctx, resource, w.name(i, id), made[i]))
	}
	return "delete", err
}

const longestDetail = 512

// classify counts a failure of a webhook, or of the API server itself, as the platform's.
// The API server names a webhook's failure only in its message.
func classify(verb, id string, err error) results.Sample {
	text := fmt.Sprintf("%s: %v", verb, err)
	detail := strings.ToValidUTF8(text[:min(len(text), longestDetail)], "")
	failure := results.Failure{Detail: detail, RequestID: id, Stage: results.Awaiting}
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
	failure.Kind, failure.Stage = results.WrongStatus, results.Reading
	switch {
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
