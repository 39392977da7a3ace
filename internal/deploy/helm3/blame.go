package helm3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

const probeTimeout = 5 * time.Second

// stateError says that the release's history does not allow the action, whatever the chart.
type stateError struct{ error }

func (e stateError) Unwrap() error { return e.error }

// clientOutages are client-go's words for failures that come with no Status from the server.
var clientOutages = []string{
	"Kubernetes cluster unreachable",
	"error when reading response body",
	"an error on the server (",
	"the server is currently unable to handle the request",
	"the server was unable to return a response in the time allotted",
	"the server has received too many requests",
	"the server has asked for the client to provide credentials",
	"failed to download openapi",
	"Client.Timeout",
}

// blame decides whether a failure is the chart's. Helm joins errors as text, so the test is
// whether that text quotes an outage seen on the wire.
func (op *operation) blame(err error) error {
	if _, isState := errors.AsType[stateError](err); isState || op.ctx.Err() != nil {
		return err
	}
	op.mu.Lock()
	outages := slices.Concat(clientOutages, op.outages)
	op.mu.Unlock()
	text := err.Error()
	if op.timedOut == "" && !mentionsWebhook(text) && containsAny(text, outages...) {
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
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, "1 error occurred:\n\t* ", "")), " ")
	if op.timedOut != "" {
		return fmt.Errorf("%w %s: %s", deploy.ErrTimedOut, op.timedOut, text)
	}
	return fmt.Errorf("%w: %s", deploy.ErrRejected, text)
}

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
		t.op.noteHindrance(err)
	}
	if err != nil {
		t.note(err.Error())
	} else if isOutage(response.StatusCode, message) {
		t.note(message)
	}
	return response, err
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

// isOutage tells an API server that cannot serve this user now from one that refuses the object.
func isOutage(code int, message string) bool {
	switch code {
	case http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusForbidden: // RBAC is an outage, and admission is not.
		return strings.Contains(message, `User "`) && strings.Contains(message, `" cannot `)
	case http.StatusInternalServerError: // Some malformed patches get this code too.
		return containsAny(message, "etcdserver:", "rpc error:", "context deadline exceeded", "context canceled") &&
			!strings.Contains(message, "too large")
	}
	return false
}
