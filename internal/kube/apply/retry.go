package apply

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// These are the API server's words for the two ways in which an admission webhook stops a request.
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
	if strings.Contains(text, WebhookDenied) { // A denial may carry any status code.
		return false
	}
	return apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) ||
		containsAny(text, WebhookSilent, "conversion webhook for") ||
		apierrors.IsNotFound(err) && strings.Contains(text, "could not find the requested resource") ||
		apierrors.IsForbidden(err) && strings.Contains(text, `serviceaccount "default" not found`) // The namespace is new.
}

var healingBackoff = wait.Backoff{Duration: 25 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}

// UntilHealed repeats attempt while its failure can heal, until ctx ends.
func UntilHealed(ctx context.Context, attempt func() error) error {
	var cause error
	err := healingBackoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := attempt()
		switch {
		case err != nil && ctx.Err() != nil: // The attempt was cut short, and says nothing new.
			return false, ctx.Err()
		case err != nil && canHeal(err):
			cause = err
			return false, nil
		}
		return true, err
	})
	if cause != nil && wait.Interrupted(err) {
		return fmt.Errorf("%w; the last failure: %w", err, cause)
	}
	return err
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
