// Package recording is what every run has, with or without a cluster: its directory, its progress and its clean-up.
package recording

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
)

// Options say where a run is recorded and shown.
type Options struct {
	// Out is the run directory. The default is a new folder under _runs.
	Out string
	// MetricsAddress, if set, is the host:port at which /metrics gives Prometheus the live counts.
	MetricsAddress string
	// Progress gets a line for each step, and Status the live counts once a second. Either may be nil.
	Progress, Status func(string)
}

// Outcome is a run that has been judged.
type Outcome struct {
	*judge.Judgement
	// Path is the run directory.
	Path string
	// Leftover says what the run may have left on its cluster, or why the cluster was unfit for it.
	Leftover string
}

// Recording is one run under way.
type Recording struct {
	*results.Writer
	Run     results.Run
	Secrets *redact.Secrets

	options  Options
	metrics  *liveMetrics
	cleanups []func(context.Context) error
}

const cleanUpLimit = 3 * time.Minute

var unsafeInPath = regexp.MustCompile(`[^A-Za-z0-9._]+`)

// NewFolder names a folder under _runs.
func NewFolder(name, id string) string {
	name = fmt.Sprintf("%s-%s-%s", name, time.Now().Format("20060102-150405"), id)
	return filepath.Join("_runs", unsafeInPath.ReplaceAllString(name, "-"))
}

// Begin makes the run directory and starts its clock.
func Begin(run results.Run, secrets *redact.Secrets, options Options) (*Recording, error) {
	if options.Out == "" {
		options.Out = NewFolder(run.Scenario+"-"+run.Leg, run.ID)
	}
	metrics, err := serveMetrics(options.MetricsAddress, run)
	if err != nil {
		return nil, err
	}
	writer, err := results.Create(options.Out, run, secrets)
	if err != nil {
		metrics.close()
		return nil, err
	}
	return &Recording{Writer: writer, Run: run, Secrets: secrets, options: options, metrics: metrics}, nil
}

// Path is the run directory.
func (r *Recording) Path() string { return r.options.Out }

// Say shows a line of progress, with the time and with no secret.
func (r *Recording) Say(text string) { r.show(r.options.Progress, text) }

// Status shows the live counts.
func (r *Recording) Status(text string) { r.show(r.options.Status, text) }

func (r *Recording) show(to func(string), text string) {
	if to != nil {
		to(fmt.Sprintf("%6.1fs  %s", r.Now().Seconds(), plain.Lines(r.Secrets.Text(text))))
	}
}

// Problem records what kept the run from doing its job. Such a run cannot pass.
func (r *Recording) Problem(err error) {
	r.Event(results.Event{Problem: &results.Problem{Message: err.Error()}})
}

// Find records findings.
func (r *Recording) Find(findings ...results.Finding) {
	for _, finding := range findings {
		r.Event(results.Event{Finding: &finding})
	}
}

// NotTested records something that the run left out, stood in for or altered.
func (r *Recording) NotTested(what, why string) {
	r.Event(results.Event{NotTested: &results.NotTested{What: what, Why: why}})
}

// Enter begins a phase, and returns when it began.
func (r *Recording) Enter(phase results.Phase) time.Duration {
	r.metrics.enter(phase.Name)
	return r.Event(results.Event{Phase: &phase}).At
}

// Count adds a request to the live metrics.
func (r *Recording) Count(sample *results.Sample) { r.metrics.count(sample) }

// AddCleanup adds work for the end of the run, however it ends. The last to be added runs first.
func (r *Recording) AddCleanup(cleanup func(context.Context) error) {
	r.cleanups = append(r.cleanups, cleanup)
}

// CleanUp runs each clean-up that has not run yet, even after an interrupt.
func (r *Recording) CleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	var failures []error
	for _, cleanup := range slices.Backward(r.cleanups) {
		failures = append(failures, cleanup(ctx))
	}
	r.cleanups = nil
	return errors.Join(failures...)
}

// WarnOfCleanUp records a clean-up that failed. It does nothing for nil.
func (r *Recording) WarnOfCleanUp(err error) {
	if err != nil {
		r.Say("cleaning up: " + err.Error())
		r.Find(results.Finding{Check: "clean-up", Severity: results.SeverityWarning, Message: err.Error()})
	}
}

// JudgeSoFar judges the directory, as `midflight judge` would.
func (r *Recording) JudgeSoFar() (*judge.Judgement, error) {
	dir, err := results.Open(r.Path())
	if err != nil {
		return nil, err
	}
	return judge.Judge(dir), nil
}

// Finish closes the directory, judges it and writes its reports. If a write failed, there may be an outcome as well.
func (r *Recording) Finish() (*Outcome, error) {
	defer r.metrics.close()
	// After a failed write the directory has no end, so its verdict already shows that.
	written := r.Close()
	judgement, err := r.JudgeSoFar()
	if err != nil {
		return nil, errors.Join(written, err)
	}
	return &Outcome{Judgement: judgement, Path: r.Path()}, errors.Join(written, report.Save(r.Path(), judgement))
}
