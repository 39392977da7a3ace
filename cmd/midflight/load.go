package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/load"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/scenarios"
)

type loadFlags struct {
	load.Direct
	tls                               scenarios.TLS
	headers                           []string
	statuses                          []string
	platformHeader, body, budget, out string
	metrics                           string
	command                           *userCommand
}

func loadCommand() *cobra.Command {
	var f loadFlags
	command := &cobra.Command{
		Use:   "load URL [-- COMMAND...]",
		Short: "Hold load on a URL, for a time or while a command runs, with no cluster",
		Example: "  midflight load http://127.0.0.1:8080/ --duration 30s\n" +
			"  midflight load http://127.0.0.1:8080/ -- systemctl restart shop",
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.complete(command, args); err != nil {
				return err
			}
			folder, err := reserveOut(f.out, oneRun)
			if err != nil {
				return err
			}
			defer folder.Release()
			if f.command != nil {
				defer f.command.finish(command.Context())
			}
			mustCleanUp.Store(true)
			out := newConsole(command)
			// A command shares the terminal, so the status line cannot be redrawn.
			out.live = out.live && f.While == nil
			outcome, err := f.Run(command.Context(), recording.Options{
				Out: f.out, MetricsAddress: f.metrics, Progress: out.line, Status: out.status,
			})
			if outcome == nil {
				return err
			}
			return conclude([]*judge.Judgement{outcome.Judgement}, 1, errors.Join(err, out.showRun(outcome)), out)
		},
	}
	flags := command.Flags()
	flags.Float64Var(&f.Stream.Rate.To, "rate", scenarios.DefaultRate, "requests a second")
	flags.DurationVar(&f.For, "duration", 10*time.Second,
		"how long the load lasts; with a COMMAND, only a limit, and only if given")
	flags.IntVar(&f.Stream.Connections, "connections", scenarios.DefaultConnections,
		"connections to keep alive; 0 dials for each request")
	flags.StringVar(&f.Stream.Method, "method", "GET", "the HTTP method")
	flags.StringVar(&f.Stream.Protocol, "protocol", "http1", "http1, http2, grpc or websocket")
	flags.DurationVar(&f.Stream.Hold, "hold", 0, "listen to each WebSocket, or endless response, for this long")
	flags.StringVar(&f.Stream.VegetaTargets, "targets", "",
		"send the requests of a vegeta targets `FILE` in turn, to the URL's host")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a request header, as `'NAME: VALUE'`")
	flags.StringVar(&f.Stream.Body, "body", "", "the request body")
	flags.DurationVar(&f.Stream.Timeout, "timeout", scenarios.DefaultTimeout, "the limit on one request")
	flags.StringSliceVar(&f.statuses, "expect-status", nil, "the status `CODES` that are ok (default: any 2xx)")
	flags.StringVar(&f.body, "expect-body", "", "`TEXT` that an ok body contains")
	flags.StringVar(&f.platformHeader, "platform-header", "",
		"class a failed response that has the header `NAME` as platform")
	flags.StringVar(&f.budget, "budget", "0", "the failures allowed in each class: a count, or a ratio such as 0.1%")
	flags.StringVar(&f.tls.CAFile, "ca-file", "", "trust the certificates in this PEM `FILE`")
	flags.BoolVar(&f.tls.Insecure, "insecure", false, "do not check the server's certificate")
	flags.StringVar(&f.out, "out", "", "the run `DIR` (default: a new one under _runs)")
	flags.StringVar(&f.metrics, "metrics", "", metricsUsage)
	return command
}

func (f *loadFlags) complete(command *cobra.Command, args []string) error {
	urls, while := args, []string(nil)
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		urls, while = args[:dash], args[dash:]
	}
	if len(urls) != 1 {
		return errors.New("load takes one URL; a command goes after --")
	}
	if f.Stream.Timeout <= 0 || f.For <= 0 {
		return errors.New("--timeout and --duration must be above 0")
	}
	f.URL, f.Stream.Name, f.Stream.Method, f.Stream.TLS = urls[0], "load", strings.ToUpper(f.Stream.Method), &f.tls
	if len(while) > 0 {
		if _, err := exec.LookPath(while[0]); err != nil {
			return err
		}
		f.command = &userCommand{
			args: while, in: command.InOrStdin(), out: command.OutOrStdout(), errs: command.ErrOrStderr(),
		}
		f.While = f.command.run
		if !command.Flags().Changed("duration") {
			f.For = 0
		}
	}
	if f.platformHeader != "" {
		f.Attribution = []scenarios.Rule{{Header: f.platformHeader}}
	}
	return f.completeStream()
}

func (f *loadFlags) completeStream() error {
	if f.Stream.Hold > 0 {
		f.Stream.Connections = 0
	}
	f.Stream.Headers = map[string]string{}
	for _, header := range f.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return errors.New("--header: write 'NAME: VALUE'")
		}
		f.Stream.Headers[name] = strings.TrimSpace(value)
	}
	f.Stream.Expect.Status = make([]scenarios.Status, len(f.statuses))
	for i, status := range f.statuses {
		if err := f.Stream.Expect.Status[i].UnmarshalText([]byte(status)); err != nil {
			return fmt.Errorf("--expect-status: %w", err)
		}
	}
	if f.body != "" {
		f.Stream.Expect.Body.Contains = &f.body
	}
	var allowed scenarios.Allowance
	if err := allowed.UnmarshalText([]byte(f.budget)); err != nil {
		return fmt.Errorf("--budget: %w", err)
	}
	f.Stream.Budget = &scenarios.Budget{
		Transport: allowed, Platform: allowed, Unattributed: allowed, StallOver: scenarios.DefaultStallOver,
	}
	return nil
}
