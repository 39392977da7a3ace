package interrupt

import (
	"context"
	"fmt"
	"time"
)

const retryEvery = 200 * time.Millisecond

// Poll calls check until it succeeds. When time is up, the error holds the check's last complaint.
func Poll(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		case <-time.After(retryEvery):
		}
	}
}
