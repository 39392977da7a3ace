// Command midflight upgrades a Helm chart under load on a real cluster, and accounts for every request.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/internal/quiet"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

// The exit codes are a public contract.
const (
	exitPass         = 0
	exitFail         = 1
	exitBadInput     = 2
	exitInconclusive = 3
	// exitClosedPipe is what a shell shows for cat or any other program that prints into a closed pipe.
	exitClosedPipe = 128 + int(syscall.SIGPIPE)
)

// exit ends the program with a code. Any other error is bad usage or input.
type exit struct {
	code int
	err  error // nil if the report has said it all
}

func (e *exit) Error() string { return fmt.Sprintf("exit %d: %v", e.code, e.err) }

// exitFor gives the code of the worst leg. A measured leg may fail, but one that measured nothing is not a pass.
func exitFor(all ...results.Result) *exit {
	code := exitPass
	for _, result := range all {
		switch {
		case result.Verdict == results.Fail && result.Gates:
			return &exit{code: exitFail}
		case result.Verdict != results.Pass && result.Verdict != results.Fail:
			code = exitInconclusive
		}
	}
	return &exit{code: code}
}

func main() {
	quiet.Libraries()
	os.Exit(execute(watchSignals(), os.Args[1:], os.Stdout, os.Stderr))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "midflight",
		Short: "Upgrade a Helm chart under load, and account for every request",
		Long: "midflight installs the old release on a kind cluster, holds HTTP load on it, upgrades, and says which\n" +
			"requests failed and why.\n\nExit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive.",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		initCommand(), runCommand(), fixCommand(), loadCommand(), lintCommand(), planCommand(), replayCommand(),
		exploreCommand(),
		judgeCommand(), reportCommand(), compareCommand(), schemaCommand(), agentImageCommand(), demoCommand(),
		doctorCommand(), clusterCommand(),
	)
	return root
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	err := root.ExecuteContext(ctx)
	ended, chosen := errors.AsType[*exit](err)
	switch {
	case err == nil:
		return exitPass
	case !chosen && errors.Is(err, syscall.EPIPE) && interrupt.OutputClosed():
		return exitClosedPipe
	case ctx.Err() != nil && (!chosen || ended.code == exitPass):
		ended = &exit{exitInconclusive, context.Cause(ctx)}
	case errors.Is(err, clusters.ErrNoEngine):
		ended = &exit{exitInconclusive, err}
	case !chosen:
		ended = &exit{exitBadInput, err}
	}
	if ended.err != nil {
		// The harness has masked what it knows. This is for errors that quote an argument.
		fmt.Fprintln(stderr, "midflight:", plain.Lines(new(redact.Secrets).Text(ended.err.Error())))
	}
	return ended.code
}

// released is set by the linker in a release's archives.
var released string

func version() string {
	if released != "" {
		return released
	}
	if info, known := debug.ReadBuildInfo(); known && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(unknown)"
}
