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
		c.Tests++
		switch {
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
			Time:      fmt.Sprintf("%.3f", j.Timeline.End.Seconds()),
			Timestamp: j.Dir.Run.Started.UTC().Format("2006-01-02T15:04:05"),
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

func junitCases(j *judge.Judgement) []junitCase {
	r := &j.Result
	cases := slices.Concat(streamCases(j), findingCases(r))
	hasFailure := slices.ContainsFunc(cases, func(c junitCase) bool { return c.Failure != nil })
	if r.Verdict != results.Pass && !hasFailure {
		detail := &page{}
		detail.reasons(r.Reasons)
		message := joined(": ", strings.ToLower(verdictWord(r)), some(reasons(r), 1))
		cases = append(cases, brokenCase(r, "verdict", message, detail))
	}
	for _, entry := range r.NotTested {
		note := &junitNote{Message: inert(clip(entry.Why, longestText))}
		cases = append(cases, junitCase{Name: inert(notTestedLabel + ": " + entry.What), Skipped: note})
	}
	return cases
}

func isInconclusive(r *results.Result) bool {
	return r.Verdict != results.Pass && r.Verdict != results.Fail
}

func brokenCase(r *results.Result, name, message string, detail *page) junitCase {
	c, note := junitCase{Name: inert(name)}, &junitNote{inert(clip(message, longestText)), detail.out.String()}
	switch {
	case !r.Gates:
		c.Skipped, note.Message = note, measuredOnly+": "+note.Message
	case isInconclusive(r):
		c.Error = note
	default:
		c.Failure = note
	}
	return c
}

func streamCases(j *judge.Judgement) (cases []junitCase) {
	r := &j.Result
	for i, stream := range r.Streams {
		c := junitCase{Name: inert("stream " + stream.Name)}
		if isInconclusive(r) {
			c.Skipped = &junitNote{Message: "the run was inconclusive"}
		} else if len(stream.Breaches) > 0 {
			isOfAnother := func(in results.Incident) bool { return in.Stream != stream.Name }
			own, detail := *j, &page{}
			own.Result.Streams, own.Result.Findings = nil, nil
			own.Result.Incidents = slices.DeleteFunc(slices.Clone(r.Incidents), isOfAnother)
			defects := newDigest(&own).Defects
			detail.defects(defects)
			message := strings.Join(stream.Breaches, "; ")
			if len(defects) > 0 {
				main := defects[0]
				message = joined("; ", main.Label+": "+main.Title+bracketed(main.tags()), when(!allowsNothing(j, i), message))
			}
			c = brokenCase(r, "stream "+stream.Name, message, detail)
		}
		cases = append(cases, c)
	}
	return cases
}

func findingCases(r *results.Result) (cases []junitCase) {
	// Readers merge cases of one name, and follow a name from run to run.
	seen := map[string]int{}
	for _, f := range r.Findings {
		if f.Severity != results.SeverityError {
			continue
		}
		name := joined(" ", "finding", f.Check, stableName(f.Object), f.Field)
		seen[name]++
		if seen[name] > 1 {
			name += fmt.Sprintf(" (%d)", seen[name])
		}
		detail := &page{}
		detail.item(findingItem(&block{findings: []results.Finding{f}}))
		c := brokenCase(r, name, f.Message, detail)
		if f.Waived != "" {
			c = junitCase{Name: c.Name, Skipped: &junitNote{inert("waived: " + f.Waived), detail.out.String()}}
		}
		cases = append(cases, c)
	}
	return cases
}
