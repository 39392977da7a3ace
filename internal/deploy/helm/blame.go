package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

const probeTimeout = 5 * time.Second

// stateError says that the release's history does not allow the action, whatever the chart.
type stateError struct{ error }

func (e stateError) Unwrap() error { return e.error }

// blame decides whether a failure is the chart's.
func (op *operation) blame(err error) error {
	if _, isState := errors.AsType[stateError](err); isState || op.ctx.Err() != nil {
		return err
	}
	if op.timedOut == "" && op.isOutage(err) {
		return err
	}
	// A wait retries in silence, and discovery turns an outage into an unknown kind.
	ctx, cancel := context.WithTimeout(op.ctx, probeTimeout)
	defer cancel()
	down := op.api.Ping(ctx)
	if down != nil {
		return fmt.Errorf("the API server does not answer (%w): %w", down, err)
	}
	// Helm's own error is not wrapped: a wait's DeadlineExceeded would pass for the caller's.
	text := strings.Join(strings.Fields(err.Error()), " ")
	if op.timedOut != "" {
		return fmt.Errorf("%w %s: %s", deploy.ErrTimedOut, op.timedOut, text)
	}
	return fmt.Errorf("%w: %s%s", deploy.ErrRejected, text, compareHelms(text))
}

// isOutage goes by the error's type if it still has one. Helm turns the errors of patches and hooks into text, and the
// test is then whether that text quotes an outage that was seen on the wire.
func (op *operation) isOutage(err error) bool {
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return true
	}
	if refusal, hasStatus := errors.AsType[*apierrors.StatusError](err); hasStatus {
		return meansOutage(int(refusal.ErrStatus.Code), refusal.ErrStatus.Message) ||
			(apierrors.IsUnexpectedServerError(refusal) && apierrors.IsInternalError(refusal))
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	return !mentionsWebhook(err.Error()) && containsAny(err.Error(), op.outages...)
}

// mentionsWebhook has to read the API server's words, since a Status has no field that names a webhook.
func mentionsWebhook(text string) bool {
	return containsAny(text, apply.WebhookSilent, apply.WebhookDenied)
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (op *operation) watchOutages(next http.RoundTripper) http.RoundTripper {
	return outageTransport{op, next}
}

type outageTransport struct {
	op   *operation
	next http.RoundTripper
}

func (t outageTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, message, err := sendAndReadFailure(t.next, request)
	if errors.Is(err, apply.ErrClash) {
		_ = t.op.Hinder(err)
	}
	if err != nil {
		t.note(err.Error())
		return nil, err
	}
	if meansOutage(response.StatusCode, message) {
		t.note(message)
		t.note(genericMessage(response.StatusCode))
	}
	response.Body = notingBody{response.Body, t}
	return response, nil
}

// genericMessage is how client-go's error begins for an answer that it does not read as a Status.
func genericMessage(code int) string {
	const body = "BODY"
	generic := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", body, 0, true)
	beginning, _, _ := strings.Cut(generic.Error(), body)
	return beginning
}

// notingBody notes an answer that breaks off.
type notingBody struct {
	io.ReadCloser
	transport outageTransport
}

func (b notingBody) Read(into []byte) (int, error) {
	count, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, http.ErrBodyReadAfterClose) {
		b.transport.note(err.Error())
	}
	return count, err
}

// sendAndReadFailure sends a request. If the answer is a failure with a Status, it also returns the Status's message.
func sendAndReadFailure(next http.RoundTripper, request *http.Request) (*http.Response, string, error) {
	response, err := next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, "", err
	}
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	if err != nil {
		return nil, "", err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	var status metav1.Status
	// An answer that is no Status is judged by its code alone.
	_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(body, nil, &status)
	return response, status.Message, nil
}

func (t outageTransport) note(text string) {
	t.op.mu.Lock()
	defer t.op.mu.Unlock()
	if text != "" && !slices.Contains(t.op.outages, text) {
		t.op.outages = append(t.op.outages, text)
	}
}

// meansOutage tells an API server that cannot serve this user now from one that refuses the object.
// For 403 and 500 the Status is the same either way, but for its message.
func meansOutage(code int, message string) bool {
	if mentionsWebhook(message) {
		return false
	}
	switch code {
	case http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusForbidden: // RBAC is an outage, and admission is not.
		return strings.Contains(message, `User "`) && strings.Contains(message, `" cannot `)
	case http.StatusInternalServerError: // Some malformed patches get this code too.
		fromStorage := containsAny(message, "etcdserver:", "rpc error:", "context deadline exceeded", "context canceled")
		return message == "" || (fromStorage && !strings.Contains(message, "too large"))
	}
	return false
}
