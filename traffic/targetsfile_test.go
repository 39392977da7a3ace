package traffic

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// writeTargets makes a targets file with a file named "body" beside it.
func writeTargets(t testing.TB, text, body string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"targets": text, "body": body} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "targets")
}

func TestTargetsAreReadHoweverTheyWereSaved(t *testing.T) {
	const want = "[{GET /a map[] } {GET /b?c=1#d map[X-Team:[red]] } {POST /e map[X-Team:[blue]] order}]"
	const first, second, third = "GET http://h/a\n", "GET http://h/b?c=1#d\n", "POST http://h/e\n"
	layouts := map[string]string{
		"comments between": first + "# two\n" + second + "X-Team: red\n# three\n" + third + "X-Team: blue\n@body",
		"comments within":  first + second + "  # who\nX-Team: red\n\n" + third + "X-Team: blue\n#@old\n@body\n# end",
		"no blank lines":   first + second + "X-Team: red\n" + third + "X-Team: blue\n@body\n",
		"many blank lines": "\n \n" + first + "\n\t\n" + second + "X-Team: red \n\n\n" +
			third + "X-Team: blue\n\n@body \n",
		"JSON": "# one\n" + `{"method":"GET","url":"http://h/a"}` + "\n\n# two\n" +
			`{"method":"GET","url":"http://h/b?c=1#d","header":{"X-Team":["red"]}}` + "\n" +
			`{"method":"POST","url":"http://h/e","header":{"X-Team":["blue"]},"body":"b3JkZXI="}`,
	}
	for layout, text := range layouts {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows) // it is ASCII
		files := map[string]string{"LF": text, "CRLF": windows, "BOM": "\ufeff" + windows, "UTF-16": wide}
		for saved, text := range files {
			variants, err := ReadTargets(writeTargets(t, text, "order"))
			// A fragment is no part of a request, and its mark begins no comment.
			if got := fmt.Sprintf("%s", variants); err != nil || got != strings.Replace(want, "#d", "", 1) {
				t.Errorf("%s, %s: got %s, %v", layout, saved, got, err)
			}
		}
	}
}

func TestALongLineLosesNoTarget(t *testing.T) {
	text := "GET http://h/a\n\nGET http://h/b\nCookie: " + strings.Repeat("a", 100_000) + "\n\nGET http://h/c\n"
	if variants, err := ReadTargets(writeTargets(t, text, "")); err != nil || len(variants) != 3 {
		t.Errorf("got %d targets, %v", len(variants), err)
	}
}

func TestABadTargetIsNamedByItsLineAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                             "targets holds no target",
		"# one\nget http://h/?secret":             "targets:2: a target begins with",
		"GET http://h/\r\nAuthorization secret":   "targets:2: the line is not",
		"GET http://h/\nget http://h/?secret":     "targets:2: the line is not",
		"GET http://h/\n\nGET secret":             "targets:3: the URL",
		"POST http://h/\n@absent":                 "targets:2: open ",
		"POST http://h/\n@body\n@body":            "targets:3: the target already has a body",
		`{"method":"GET","url":"http://[secret"}`: "targets:1: the URL",
		`{"url":"http://h/?secret"}`:              "targets:1: a target needs a method and a url",
		"\n" + `{"method":"GET","url":"/?secret`:  "targets:2: unexpected end",
	} {
		_, err := ReadTargets(writeTargets(t, text, "order"))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// allocatedBy returns all that a call allocated, which bounds what it held at any time.
func allocatedBy(call func()) (mebibytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func TestTargetsPastALimitAreRefusedBeforeTheyFillMemory(t *testing.T) {
	const post = "POST http://h/\n@body\n"
	for _, test := range []struct{ text, body, want string }{
		{strings.Repeat(post, 200), strings.Repeat("a", 4<<20), "limit of 64 MiB"},
		{post, strings.Repeat("a", 4<<20+1), "limit of 4 MiB"},
		{strings.Repeat("GET /\n", 100_001), "", "limit of 100000 targets"},
		{"GET /\n" + strings.Repeat("A: b\n", 1_100_000), "", "limit of 64 MiB"},
		{"GET /\n" + strings.Repeat("#", 16<<20), "", "limit of 16 MiB"},
	} {
		path := writeTargets(t, test.text, test.body)
		var err error
		allocated := allocatedBy(func() { _, err = ReadTargets(path) })
		if !strings.Contains(fmt.Sprint(err), test.want) || allocated > 512 {
			t.Errorf("%.30q: got %v for %d MiB, want the %s", test.text, err, allocated, test.want)
		}
	}
}
