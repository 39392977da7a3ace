package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

// stopGrace is how long a command that has no clean-up to do gets to notice an interrupt by itself.
const stopGrace = 500 * time.Millisecond

// mustCleanUp is set before a command makes a cluster or a run directory. It then ends only by returning.
var mustCleanUp atomic.Bool

// watchSignals returns the program's context. Reading input, rendering a chart and printing do not heed a context,
// so until there is something to clean up, an interrupt ends the program wherever it is.
func watchSignals() context.Context {
	ctx, _ := interrupt.Watch(context.Background()) // It lasts as long as the program.
	context.AfterFunc(ctx, func() {
		time.Sleep(stopGrace)
		if !mustCleanUp.Load() {
			interrupt.Exit()
		}
	})
	return ctx
}

// beginWork is called before anything that needs cleaning up. After an interrupt it refuses to begin.
func beginWork(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	mustCleanUp.Store(true)
	return nil
}
