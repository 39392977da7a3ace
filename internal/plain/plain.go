// Package plain makes text from a server, a log or a name safe to show.
package plain

import (
	"strconv"
	"strings"
	"unicode"
)

// Line spells out line breaks, escape sequences and direction marks, so that the text is one inert line.
func Line(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Lines is Line for each line of a text that is meant to have several.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Line(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}
