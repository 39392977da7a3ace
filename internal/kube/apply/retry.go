package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The API server's words for the two ways in which an admission webhook stops a request.
const (
	WebhookSilent = "failed calling webhook"
	WebhookDenied = "denied the request"
)

// notYet marks a failure that time can heal.
type notYet struct{ error }

func (e notYet) Unwrap() error { return e.error }

func canHeal(err error) bool {
	if _, ok := errors.AsType[notYet](err); ok {
		return true
	}
	text := err.Error()
	if strings.Contains(text, WebhookDenied) { // a denial may carry any status code
		return false
	}
	return apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) ||
		containsAny(text, WebhookSilent, "conversion webhook for") ||
		apierrors.IsNotFound(err) && strings.Contains(text, "could not find the requested resource") ||
		apierrors.IsForbidden(err) && strings.Contains(text, `serviceaccount "default" not found`) // a new namespace
}

// UntilHealed repeats attempt while its failure can heal, until ctx ends.
func UntilHealed(ctx context.Context, attempt func() error) error {
	var cause error
	for pause := 25 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, time.Second) {
		err := attempt()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil: // the attempt was cut short, and says nothing new
		case canHeal(err):
			cause = err
		default:
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	if cause == nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w; the last failure: %w", ctx.Err(), cause)
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
