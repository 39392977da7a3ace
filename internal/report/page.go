package report

import (
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/midflight-dev/midflight/internal/plain"
)

const (
	pageWidth = 120
	// longestText bounds one piece of somebody else's text.
	longestText = 1000
)

// An ink is the parameters of a terminal's colour sequence.
type ink string

const (
	noInk  ink = ""
	bold   ink = "1"
	faint  ink = "2"
	red    ink = "1;31"
	green  ink = "1;32"
	yellow ink = "1;33"
	cyan   ink = "36"
)

// phrase is text in one ink. It is made inert when it is put on a page.
type phrase struct {
	ink  ink
	text string
}

// page is text for a terminal or a CI log. All that goes on it passes through line.
type page struct {
	out   strings.Builder
	color bool
	// parted asks for an empty line before the next one.
	parted bool
}

// CI runners obey "##[", "##vso[" and "##teamcity[" anywhere in a line, and "::" at its start.
var (
	inlineCommand  = regexp.MustCompile(`##(\w*\[)`)
	leadingCommand = regexp.MustCompile(`^([\s\p{Z}]*)::`)
)

// Errors and logs have line breaks and tabs of their own, which are layout and need not be spelled out.
var (
	lineBreak = regexp.MustCompile(`[ \t]*(\r?\n[ \t]*)+`)
	unbroken  = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")
)

// inert is a text as one line that commands neither a terminal nor a CI runner.
func inert(text string) string {
	return inlineCommand.ReplaceAllString(plain.Line(unbroken.Replace(text)), `##\$1`)
}

func width(text string) int { return utf8.RuneCountInString(inert(text)) }

func padded(text string, to int) string { return text + strings.Repeat(" ", max(0, to-width(text))) }

func (p *page) line(phrases ...phrase) {
	var line strings.Builder
	for _, each := range phrases {
		text := inert(each.text)
		if strings.TrimSpace(line.String()) == "" {
			// A runner may take the colours out before it looks for a command.
			text = leadingCommand.ReplaceAllString(text, `$1\::`)
		}
		if p.color && each.ink != noInk && text != "" {
			line.WriteString("\x1b[" + string(each.ink) + "m" + text + "\x1b[0m")
		} else {
			line.WriteString(text)
		}
	}
	if p.parted && p.out.Len() > 0 {
		p.out.WriteByte('\n')
	}
	p.parted = false
	p.out.WriteString(leadingCommand.ReplaceAllString(strings.TrimRight(line.String(), " "), `$1\::`) + "\n")
}

func (p *page) part() { p.parted = true }

// flow sets phrases side by side after a label, and starts a new line for one that does not fit.
func (p *page) flow(label phrase, phrases ...phrase) {
	line, used := []phrase{label}, width(label.text)
	for _, each := range phrases {
		for i, text := range wrap(each.text, pageWidth-width(label.text)) {
			if len(line) > 1 && (i > 0 || used+3+width(text) > pageWidth) {
				p.line(line...)
				line, used = []phrase{{text: padded("", width(label.text))}}, width(label.text)
			}
			if len(line) > 1 {
				line, used = append(line, phrase{text: "   "}), used+3
			}
			line, used = append(line, phrase{each.ink, text}), used+width(text)
		}
	}
	p.line(line...)
}

// wrap keeps a text's own line breaks, and adds more where a line is too long.
func wrap(text string, columns int) (lines []string) {
	for _, line := range lineBreak.Split(clip(text, longestText), -1) {
		lines = append(lines, wrapLine(inert(line), columns)...)
	}
	return lines
}

// wrapLine breaks between words. A word that is too long stays whole, so that a path or an ID can be copied.
func wrapLine(text string, columns int) (lines []string) {
	line := ""
	for word := range strings.SplitSeq(text, " ") {
		switch {
		case line == "":
			line = word
		case utf8.RuneCountInString(line)+1+utf8.RuneCountInString(word) > max(columns, 40):
			lines, line = append(lines, line), word
		default:
			line += " " + word
		}
	}
	if line != "" {
		lines = append(lines, line)
	}
	return lines
}

// table aligns columns. inkOf chooses the ink of a cell below the head.
func (p *page) table(t table, inkOf func(row, column int) ink) {
	rows := t.Rows
	if len(rows) > 0 && t.Head != nil {
		rows = append([][]string{t.Head}, rows...)
	}
	widths := make([]int, len(t.Figures))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for at, row := range rows {
		var line []phrase
		for i, text := range row {
			cell, space := phrase{faint, text}, phrase{text: padded("", widths[i]-width(text))}
			if body := at - (len(rows) - len(t.Rows)); body >= 0 {
				cell.ink = inkOf(body, i)
			}
			if t.Figures[i] {
				cell, space = space, cell
			}
			line = append(line, cell, space, phrase{text: when(widths[i] > 0, "  ")})
		}
		p.line(line...)
	}
}

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.out.String())
	return err
}
