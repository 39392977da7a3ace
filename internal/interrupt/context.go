package interrupt

import (
	"context"
	"fmt"
	"time"
)

// Sleep returns the context's cause if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Until sleeps for an interval at a time until a condition holds.
func Until(ctx context.Context, interval time.Duration, holds func() bool) error {
	for !holds() {
		if err := Sleep(ctx, interval); err != nil {
			return err
		}
	}
	return nil
}

// Blame replaces an error by the reason for the context's end, if it has ended.
func Blame(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	}
	return err
}
