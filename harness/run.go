package harness

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/deploy/helm3"
	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/kube/observe"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
)

// Options say where a job runs. By default it makes a cluster of its own, and deletes it.
type Options struct {
	// Out is the run directory. The default is a new folder under _runs.
	Out string
	// Cluster is one to use in place of a new one. Jobs may share it, even at once.
	Cluster *clusters.Cluster
	// ExistingNamespace lets a job on such a cluster install into a namespace that it did not create.
	ExistingNamespace bool
	// AllowFaults lets a job inject faults on a cluster that midflight did not make.
	AllowFaults bool
	// Keep leaves the cluster and the release in place.
	Keep bool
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
}

// session is what every run has, with or without a cluster.
type session struct {
	options  Options
	recorder *results.Writer
	secrets  *redact.Secrets
	metrics  *liveMetrics
	// stallOver is the least latency that a stream's budget gates on.
	stallOver time.Duration
	// undo is run backwards when the run ends, however it ends.
	undo []func(context.Context) error
}

const cleanUpLimit = 3 * time.Minute

var unsafeInPath = regexp.MustCompile(`[^A-Za-z0-9._]+`)

func beginSession(run results.Run, secrets *redact.Secrets, options Options) (*session, error) {
	if options.Out == "" {
		name := fmt.Sprintf("%s-%s-%s-%s", run.Scenario, run.Leg, time.Now().Format("20060102-150405"), run.ID)
		options.Out = filepath.Join("_runs", unsafeInPath.ReplaceAllString(name, "-"))
	}
	metrics, err := serveMetrics(options.MetricsAddress, run)
	if err != nil {
		return nil, err
	}
	recorder, err := results.Create(options.Out, run, secrets)
	if err != nil {
		metrics.close()
	}
	s := &session{options: options, recorder: recorder, secrets: secrets, metrics: metrics, stallOver: judge.Never}
	for _, stream := range run.Streams {
		if stream.Budget.Stalls != nil {
			s.stallOver = min(s.stallOver, stream.Budget.StallOver)
		}
	}
	return s, err
}

func (s *session) say(text string) {
	if s.options.Progress != nil {
		s.options.Progress(fmt.Sprintf("%6.1fs  %s", s.recorder.Now().Seconds(), plain.Lines(s.secrets.Text(text))))
	}
}

func (s *session) problem(err error) {
	s.recorder.Event(results.Event{Problem: &results.Problem{Message: err.Error()}})
}

func (s *session) later(undo func(context.Context) error) { s.undo = append(s.undo, undo) }

func (s *session) find(findings ...results.Finding) {
	for _, finding := range findings {
		s.recorder.Event(results.Event{Finding: &finding})
	}
}

// unwind runs every clean-up, even after an interrupt.
func (s *session) unwind(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	var failures []error
	for _, undo := range slices.Backward(s.undo) {
		failures = append(failures, undo(ctx))
	}
	return errors.Join(failures...)
}

// finish cleans up, and then judges the run from its directory, as `midflight judge` would.
func (s *session) finish(ctx context.Context) (*Outcome, error) {
	defer s.metrics.close()
	if err := s.unwind(ctx); err != nil {
		s.say("cleaning up: " + err.Error())
		s.find(results.Finding{Check: "clean-up", Severity: results.SeverityWarning, Message: err.Error()})
	}
	// After a failed write the directory has no end, so its verdict already shows that.
	written := s.recorder.Close()
	dir, err := results.Open(s.options.Out)
	if err != nil {
		return nil, errors.Join(written, err)
	}
	outcome := &Outcome{judge.Judge(dir), s.options.Out}
	return outcome, errors.Join(written, report.Save(outcome.Path, outcome.Judgement))
}

// runner walks one plan.
type runner struct {
	*Job
	*session
	secrets  *redact.Secrets // both of the above hold it
	cluster  *clusters.Cluster
	observer *observe.Observer
	helm     *helm3.Client
	entries  map[[3]string]*clusters.Entry // by namespace, Service and port
	origin   origin
	readied  []probes.Probe
	stored   stored
	pressure *pressureLog
	routes   *routes
	load     *load
	rollout  *rollout
	chaos    *chaos // of the present hop
	hold     hold
	// revision is the one that Helm had deployed when the latest hop began.
	revision int
	// moved is the latest stop that Helm was asked to go to.
	moved     int
	settledAt time.Duration
	breached  bool

	unwatched    bool
	stopPressure func()
	stopTrace    func() error
}

// Run performs the leg and judges it. What goes wrong on the cluster is in the verdict. An error means that
// the run could not start or could not be saved, and in the second case there may be an outcome as well.
func (j *Job) Run(ctx context.Context, options Options) (outcome *Outcome, err error) {
	defer func() { err = j.secrets.Error(err) }()
	if err := errors.Join(j.allowsFaults(options), j.suits(options.Cluster), j.PrepareImages(ctx)); err != nil {
		return nil, err
	}
	if err := j.checkClashes(ctx, options); err != nil {
		return nil, err
	}
	if err := j.prepareAgents(ctx, options.Cluster); err != nil {
		return nil, err
	}
	session, err := beginSession(j.record, j.secrets, options)
	if err != nil {
		return nil, err
	}
	// Deferred, so that a panic also cleans up.
	defer func() { outcome, err = session.finish(ctx) }()
	j.saveScenario(session)
	j.recordLint(ctx, session)
	r := &runner{Job: j, session: session, secrets: j.secrets}
	defer r.stopWatching()
	if err := r.setUp(ctx); err != nil {
		r.problem(interruption(ctx, fmt.Errorf("setting up the cluster: %w", err)))
	} else {
		r.walk(ctx)
	}
	return outcome, err
}

// interruption gives the context's end as the reason for an error, if it has ended.
func interruption(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	}
	return err
}
