package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/results"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Time      string      `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
	Output    string      `xml:"system-out"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (c *junitCounts) count(cases []junitCase) {
	for _, each := range cases {
		switch c.Tests++; {
		case each.Failure != nil:
			c.Failures++
		case each.Error != nil:
			c.Errors++
		case each.Skipped != nil:
			c.Skipped++
		}
	}
}

// JUnit writes a suite for each leg, with a case for each stream and each error finding.
// An inconclusive leg has a case that is an error. In a leg that does not gate, what would fail is skipped.
func JUnit(w io.Writer, runs ...*judge.Judgement) error {
	all := junitSuites{Name: "midflight"}
	for _, j := range runs {
		p := &page{}
		p.report(j)
		suite := junitSuite{
			Name: inert(cmp.Or(legName(&j.Result), all.Name)), Cases: junitCases(j), Output: p.out.String(),
			Time: fmt.Sprintf("%.3f", j.Timeline.End.Seconds()), Timestamp: j.Dir.Run.Started.UTC().Format("2006-01-02T15:04:05"),
		}
		for i := range suite.Cases {
			suite.Cases[i].Class = suite.Name
		}
		suite.count(suite.Cases)
		all.count(suite.Cases)
		all.Suites = append(all.Suites, suite)
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, encoded)
	return err
}

func junitCases(j *judge.Judgement) (cases []junitCase) {
	r := &j.Result
	inconclusive := r.Verdict != results.Pass && r.Verdict != results.Fail
	broken := func(name, message string, detail *page) junitCase {
		c, note := junitCase{Name: inert(name)}, &junitNote{inert(clip(message, longestText)), detail.out.String()}
		switch {
		case !r.Gates:
			c.Skipped, note.Message = note, measuredOnly+": "+note.Message
		case inconclusive:
			c.Error = note
		default:
			c.Failure = note
		}
		return c
	}
	for _, stream := range r.Streams {
		c := junitCase{Name: inert("stream " + stream.Name)}
		if inconclusive {
			c.Skipped = &junitNote{Message: "the run was inconclusive"}
		} else if len(stream.Breaches) > 0 {
			own, detail := *j, &page{}
			own.Result.Streams = nil
			own.Result.Incidents = slices.DeleteFunc(slices.Clone(r.Incidents), func(in results.Incident) bool { return in.Stream != stream.Name })
			detail.incidents(&own)
			c = broken("stream "+stream.Name, strings.Join(stream.Breaches, "; "), detail)
		}
		cases = append(cases, c)
	}
	// Readers merge cases of one name, and follow a name from run to run.
	seen := map[string]int{}
	for _, f := range r.Findings {
		if f.Severity != results.SeverityError {
			continue
		}
		name := joined(" ", "finding", f.Check, stableName(f.Object), f.Field)
		if seen[name]++; seen[name] > 1 {
			name += fmt.Sprintf(" (%d)", seen[name])
		}
		detail := &page{}
		detail.findings([]results.Finding{f})
		c := broken(name, f.Message, detail)
		if f.Waived != "" {
			c = junitCase{Name: c.Name, Skipped: &junitNote{inert("waived: " + f.Waived), detail.out.String()}}
		}
		cases = append(cases, c)
	}
	if r.Verdict != results.Pass && (inconclusive || !r.Gates || !slices.ContainsFunc(cases, func(c junitCase) bool { return c.Failure != nil })) {
		detail := &page{}
		detail.reasons(r)
		cases = append(cases, broken("verdict", joined(": ", strings.ToLower(verdictWord(r)), some(reasons(r), 1)), detail))
	}
	return cases
}
