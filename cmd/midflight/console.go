package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/internal/report"
	"github.com/midflight-dev/midflight/results"
)

// statusEvery is how often the live counts get a line of their own when there is no terminal to redraw.
const statusEvery = 10 * time.Second

// console writes reports to standard output, and progress to standard error.
type console struct {
	out, progress io.Writer
	live          bool

	mu         sync.Mutex
	lastStatus time.Time
	noted      []string
}

func newConsole(command *cobra.Command) *console {
	return &console{out: command.OutOrStdout(), progress: command.ErrOrStderr(), live: isTerminal(command.ErrOrStderr())}
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (c *console) style(dir string) report.Style {
	return report.Style{Color: isTerminal(c.out) && os.Getenv("NO_COLOR") == "", Dir: dir}
}

func (c *console) eraseStatus() {
	if c.live {
		fmt.Fprint(c.progress, "\r\x1b[K")
	}
}

func (c *console) line(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eraseStatus()
	fmt.Fprintln(c.progress, plain.Lines(text))
}

func (c *console) note(text string) { c.line("note: " + text) }

// noteOnce is for notes that each leg of a scenario would repeat.
func (c *console) noteOnce(text string) {
	if !slices.Contains(c.noted, text) {
		c.noted = append(c.noted, text)
		c.note(text)
	}
}

func (c *console) status(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eraseStatus()
	if c.live {
		fmt.Fprint(c.progress, text)
	} else if time.Since(c.lastStatus) >= statusEvery {
		c.lastStatus = time.Now()
		fmt.Fprintln(c.progress, text)
	}
}

// showRun prints a run's report. In a log, where nobody can open the run directory, the timeline comes first.
func (c *console) showRun(outcome *recording.Outcome) error {
	c.line("")
	if !c.live && outcome.Result.Verdict != results.Pass && !outcome.Dir.Run.LoadOnly {
		if err := report.Events(c.progress, outcome.Judgement); err != nil {
			return err
		}
		c.line("")
	}
	return report.Terminal(c.out, outcome.Judgement, c.style(outcome.Path))
}
