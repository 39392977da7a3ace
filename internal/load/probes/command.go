package probes

import (
	"context"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

// Command runs a program in a pod, with the attempt's ID in its arguments.
type Command struct {
	Send    func(context.Context, traffic.Stream) results.Sample
	Request traffic.Stream
}

// Attempt implements Work.
func (c Command) Attempt(ctx context.Context, id string) results.Sample {
	command := traffic.Command{Env: c.Request.Command.Env}
	for _, arg := range c.Request.Command.Args {
		command.Args = append(command.Args, scenarios.Expand(arg, map[string]string{"id": id}))
	}
	c.Request.Command = &command
	return c.Send(ctx, c.Request)
}
