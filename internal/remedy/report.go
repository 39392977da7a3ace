package remedy

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/judge/units"
	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/results"
)

// Record is fix.json.
type Record struct {
	Proved  bool      `json:"proved"`
	Patches []Advised `json:"patches"`
	// Before and After count failed requests: in the run that was given, and in the last reruns.
	Before int64 `json:"before"`
	After  int64 `json:"after"`
	// Reruns is how many runs After covers, and Needed how many clean ones make a proof.
	Reruns int `json:"reruns"`
	Needed int `json:"needed"`
}

// Report is all that a search has to tell.
type Report struct {
	Outcome
	Advice Advice
	// Dir is where the files are, and Chart is the candidate's folder, if it has one.
	Dir, Chart string
}

func ledgerOf(runs ...results.Result) (sent, failed int64) {
	for _, run := range runs {
		for _, stream := range run.Streams {
			sent, failed = sent+stream.Sent(), failed+stream.Failed()
		}
	}
	return sent, failed
}

// Save writes fix.json and the advice's files.
func (r Report) Save() error {
	record := Record{
		Proved: r.Proved, Patches: append([]Advised{}, r.Advice.Patches...), Reruns: len(r.After), Needed: r.Needed,
	}
	_, record.Before = ledgerOf(r.Before)
	_, record.After = ledgerOf(r.After...)
	if len(r.After) == 0 {
		record.After = record.Before
	}
	text, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	for name, content := range r.Advice.Files {
		if err := os.WriteFile(filepath.Join(r.Dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(r.Dir, "fix.json"), append(text, '\n'), 0o644)
}

//go:embed draining.txt
var draining string

// String is the report for a terminal.
func (r Report) String() string {
	parts := []string{r.headline()}
	for _, advised := range r.Advice.Patches {
		text := advised.Object.String() + ": " + advised.Text
		if advised.Unset != "" {
			text += " To do so, take " + advised.Unset + " out of your own values."
		}
		parts = append(parts, text)
	}
	for _, name := range []string{ValuesFile, DiffFile, ManifestsFile} {
		if content, exists := r.Advice.Files[name]; exists {
			parts = append(parts, r.howToApply(name)+"\n"+indented(string(content)))
		}
	}
	parts = append(parts, r.oldRelease())
	if !r.Proved {
		parts = append(parts, r.remaining()...)
	}
	parts = append(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "files   "+r.Dir)
	return plain.Lines(strings.Join(parts, "\n\n")) + "\n"
}

func indented(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimRight(strings.ReplaceAll(text, "\r", ""), "\n"), "\n", "\n    ")
}

func (r Report) headline() string {
	counts := func(runs ...results.Result) string {
		sent, failed := ledgerOf(runs...)
		return humanize.Comma(failed) + " of " + humanize.Comma(sent)
	}
	before := counts(r.Before) + " requests failed before"
	switch {
	case r.Proved:
		return fmt.Sprintf("PROVED  %s, and %s in %s with the patches below. At the earlier rate, %s would have shown it.",
			before, counts(r.After...), units.Count(len(r.After), "rerun"), units.Count(r.Needed, "rerun"))
	case len(r.After) == 0:
		return "NOT PROVED  " + before + ", and no patch was tried to its end."
	}
	return fmt.Sprintf("NOT PROVED  %s, and %s in the last rerun with the patches below.", before, counts(r.Last()))
}

func (r Report) howToApply(name string) string {
	path, _ := filepath.Abs(filepath.Join(r.Dir, name)) // The folder has been made.
	path = shellescape.Quote(path)
	switch name {
	case ValuesFile:
		return "Set these values, in place of any of your own for the same keys:  -f " + path
	case DiffFile:
		return "Change the chart:  git -C " + shellescape.Quote(cmp.Or(r.Chart, "CHART")) + " apply " + path
	}
	return "No values file or edit of a template gives this. As a patch of the manifests, for kustomize:  " + path
}

// oldRelease says what a patch for shutdown cannot do for the upgrade at hand.
func (r Report) oldRelease() string {
	var commands []string
	for _, advised := range r.Advice.Patches {
		if object := advised.Object; advised.AppliesTo != results.NewSide {
			commands = append(commands, shellescape.QuoteCommand([]string{
				"kubectl", "patch", strings.ToLower(object.Kind) + "/" + object.Name,
				"--namespace", cmp.Or(object.Namespace, "NAMESPACE"), "--patch", string(advised.Patch),
			}))
		}
	}
	if len(commands) == 0 {
		return ""
	}
	return fmt.Sprintf("The pods that leave in this upgrade are those of %s, so the first upgrade to gain is the one "+
		"after it.\nThe reruns patched both releases. To protect this upgrade too, patch the running release first.\n"+
		"That replaces its pods once, with the same loss, so choose a quiet time:\n%s",
		r.Before.Releases[0].Version, indented(strings.Join(commands, "\n")))
}

// appCauses need a server that drains.
var appCauses = []results.Cause{cause.InFlightCut, cause.KeepAliveNotDrained, cause.BlackholedConnection}

func (r Report) remaining() (parts []string) {
	var causes []results.Cause
	last := r.Last()
	for _, incident := range counted(last) {
		if slices.Contains(causes, incident.Cause) {
			continue
		}
		causes = append(causes, incident.Cause)
		advice := cmp.Or(incident.Fix, "Its report has what was seen.")
		if incident.FixedIn != "" {
			advice = incident.FixedIn + " has fixed this already; --gate candidate lets the old pods' failures through."
		}
		parts = append(parts, fmt.Sprintf("Remains: %s. %s", incident.Cause, advice))
	}
	if len(causes) == 0 && len(last.Reasons) > 0 {
		parts = append(parts, "Remains: "+last.Reasons[0])
	}
	if slices.ContainsFunc(causes, func(c results.Cause) bool { return slices.Contains(appCauses, c) }) {
		parts = append(parts, strings.TrimSpace(draining))
	}
	return parts
}
