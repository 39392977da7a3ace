package report

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	stdhtml "html"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

// Any format can be printed on a terminal or in a CI log.
func TestNoFormatCommandsATerminalOrARunner(t *testing.T) {
	j := maderun.Spoiled(t)
	command := regexp.MustCompile(`(?m)^\s*::|##\w*\[`)
	for name := range formats {
		text := render(t, name, j)
		if at := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); at >= 0 ||
			!utf8.ValidString(text) {
			t.Errorf("%s has a control character or bad UTF-8: %q", name, clip(text[max(at, 0):], 40))
		}
		if match := command.FindString(text); match != "" {
			t.Errorf("%s has the command %q", name, match)
		}
		if !strings.Contains(text, "octocat") {
			t.Errorf("%s dropped the text instead of showing it", name)
		}
	}
}

func TestWrappingStartsNoLineWithACommand(t *testing.T) {
	p := &page{}
	p.flow(phrase{text: "  "}, phrase{text: strings.Repeat("x", pageWidth) + " ::add-mask::secret"})
	if lines := strings.Split(p.out.String(), "\n"); lines[1] != `  \::add-mask::secret` {
		t.Errorf("%q", lines)
	}
}

func TestJSONKeepsEveryValue(t *testing.T) {
	j := maderun.Spoiled(t)
	plain, err := json.Marshal(j.Result)
	if err != nil {
		t.Fatal(err)
	}
	var got results.Result
	if err := json.Unmarshal([]byte(render(t, "json", j)), &got); err != nil {
		t.Fatal(err)
	}
	// A patch keeps its indentation when it is decoded, so the two are compared as JSON.
	again, err := json.Marshal(got)
	if want := strings.ReplaceAll(string(plain), `\ufffd`, "\ufffd"); err != nil || string(again) != want {
		t.Errorf("it decodes to another result: %v", err)
	}
}

func rendered(t *testing.T, markdown string) string {
	t.Helper()
	return written(t, func(w io.Writer) error {
		return goldmark.New(goldmark.WithExtensions(extension.GFM),
			goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(markdown), w)
	})
}

func TestMarkdown(t *testing.T) {
	wantInOrder(t, rendered(t, render(t, "markdown", maderun.Upgrade(t, maderun.Shape{Abrupt: true}))),
		"<h3>❌ FAIL: shop 1.4.2 → 1.5.0 by Helm 3</h3>", "100 of 3,000 requests failed",
		"<h4>100 failed: the 1.4.2 pods of web", "<code>exit-before-deregistration</code>, inherited",
		"Pod web-0-0-x2k9p (1.4.2)", "<strong>Fix:</strong> Add a preStop sleep", "<td>web/fresh</td>", ">1,420</td>")
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	j := maderun.Spoiled(t)
	page := rendered(t, written(t, func(w io.Writer) error { return Markdown(w, j, j) }))
	ours := strings.Fields("h2 h3 h4 p ul li table thead tbody tr th td strong code")
	for _, tag := range regexp.MustCompile(`<([^/\s>]+)`).FindAllStringSubmatch(strings.ReplaceAll(page, "<em>Cut short",
		""), -1) {
		if !slices.Contains(ours, tag[1]) {
			t.Errorf("it has a %s element", tag[1])
		}
	}
	// A forge looks for these everywhere but in code.
	outside := regexp.MustCompile(`<code>.*?</code>`).ReplaceAllString(page, "")
	wantTimes(t, outside, 0, "@octocat", "#12", "GH-3", ":tada:", "$n$", "link.test", "<strong>g")
	// A stray pipe would push the last column out of its table.
	wantTimes(t, page, 6, "<td>39 ms → 39 ms</td>")
	wantInOrder(t, page, "a|b", "`e` ``f`` **g**")
}

func TestProseRendersAsItself(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pieces := append(strings.Split("ab1 `*_~-+=#>|\\[]()<!&;:./'\"", ""), " ", " ", "&lt;", "<b>", "---")
	tags := strings.NewReplacer("<code>", "", "</code>", "", "<ul>\n<li>", "", "</li>\n</ul>\n", "")
	for range 3000 {
		var text string
		for range 1 + random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		page := tags.Replace(rendered(t, "- "+prose(text)))
		if strings.Contains(page, "<") || stdhtml.UnescapeString(page) != squeezed(inert(text)) {
			t.Fatalf("%q renders as %q", text, page)
		}
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	passed, spoiled := maderun.Upgrade(t, maderun.Shape{}), maderun.Spoiled(t)
	for _, runs := range [][]*judge.Judgement{slices.Repeat([]*judge.Judgement{spoiled}, 9),
		append(slices.Repeat([]*judge.Judgement{passed}, 1000), stillborn(t))} {
		text := written(t, func(w io.Writer) error { return Markdown(w, runs...) })
		if len(text) >= 60_000 {
			t.Errorf("%d legs take %d bytes", len(runs), len(text))
		}
		if !strings.Contains(text, "| "+verdictWord(&runs[len(runs)-1].Result)) ||
			!regexp.MustCompile(`Cut short|No room`).MatchString(text) {
			t.Errorf("it drops a leg that did not pass, or does not say that it was cut:\n%s", clip(text, 1000))
		}
	}
}

func TestJUnit(t *testing.T) {
	stuck := results.Finding{Check: "rollout-stuck", Severity: results.SeverityError, Object: "Deployment/web"}
	waived := results.Finding{Check: "restarts", Severity: results.SeverityError, Object: "Pod/web-x2k9p", Waived: "known"}
	dirty := func(s *results.Sample) {
		if s.Seq == 0 {
			s.Class = results.Transport
		}
	}
	const keep, fresh = "stream web/keep-alive", "stream web/fresh"
	for name, c := range map[string]struct {
		shape maderun.Shape
		want  []string
	}{
		"pass": {
			maderun.Shape{Events: found(waived, results.Finding{Severity: results.SeverityWarning})}, []string{
				keep, fresh, "finding restarts Pod/web-* skipped",
			},
		},
		"fail": {
			maderun.Shape{Abrupt: true, Edit: func(run *results.Run) { run.Streams[0].Budget.Transport.Count = 20 }},
			[]string{keep, fresh + " failure"},
		},
		"finding": {
			maderun.Shape{Events: found(stuck)}, []string{keep, fresh, "finding rollout-stuck Deployment/web failure"},
		},
		"inconclusive": {
			maderun.Shape{Abrupt: true, Sample: dirty}, []string{keep + " skipped", fresh + " skipped", "verdict error"},
		},
		"measured fail": {
			maderun.Shape{Abrupt: true, Edit: measured, Events: found(stuck)}, []string{
				keep + " skipped", fresh + " skipped", "finding rollout-stuck Deployment/web skipped", "verdict skipped",
			},
		},
		"measured inconclusive": {
			maderun.Shape{Edit: measured, Sample: dirty}, []string{keep + " skipped", fresh + " skipped", "verdict skipped"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := render(t, "junit", maderun.Upgrade(t, c.shape))
			var cases struct {
				All []struct {
					Name  string                       `xml:"name,attr"`
					Notes []struct{ XMLName xml.Name } `xml:",any"`
				} `xml:"testsuite>testcase"`
			}
			if err := xml.Unmarshal([]byte(text), &cases); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, each := range cases.All {
				for _, note := range each.Notes {
					each.Name += " " + note.XMLName.Local
				}
				got = append(got, each.Name)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			all := strings.Join(c.want, " ")
			wantTimes(t, text, 2, fmt.Sprintf(`tests="%d" failures="%d" errors="%d" skipped="%d"`, len(c.want),
				strings.Count(all, "failure"), strings.Count(all, "error"), strings.Count(all, "skipped")))
		})
	}
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	var suites junitSuites
	if err := xml.Unmarshal([]byte(render(t, "junit", maderun.Spoiled(t))), &suites); err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, suites.Suites[0].Cases[0].Name, `stream web/keep-alive\x1b[2J`, `\ufffe </script><img`, "]]> &amp;")
}

func TestHTMLKeepsTextAsText(t *testing.T) {
	page := render(t, "html", maderun.Spoiled(t))
	wantTimes(t, page, 2, "</script>")
	wantTimes(t, page, 0, "<img", "<!--")
	wantInOrder(t, page, "default-src &#39;none&#39;", "&lt;img src=/x", "Copyright (c) 2022 Leon Sorokin",
		"uPlot (v1.6.32)")
}

func TestSave(t *testing.T) {
	dir, j := t.TempDir(), maderun.Upgrade(t, maderun.Shape{Abrupt: true})
	files := map[string]string{
		"result.json": "json", "report.html": "html", "report.md": "markdown", "junit.xml": "junit",
		"timeline.txt": "timeline",
	}
	check := func() {
		t.Helper()
		for name, format := range files {
			if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != render(t, format, j) {
				t.Errorf("%s is not the %s report: %v", name, format, err)
			}
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 5 {
			t.Errorf("the folder holds %v", entries)
		}
	}
	if err := Save(dir, j); err != nil {
		t.Fatal(err)
	}
	check()

	if err := replace(dir, "result.json",
		func(w io.Writer) error { fmt.Fprint(w, "half"); return io.ErrShortWrite }); err == nil {
		t.Error("a failed write was not returned")
	}
	check()

	blocked := filepath.Join(dir, htmlFile)
	if err := os.Remove(blocked); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(blocked, 0o755); err != nil {
		t.Fatal(err)
	}
	j = stillborn(t)
	if err := Save(dir, j); err == nil || !strings.Contains(err.Error(), htmlFile) {
		t.Errorf("got %v, want an error that names %s", err, htmlFile)
	}
	delete(files, htmlFile)
	check()
}
