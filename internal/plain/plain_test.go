package plain

import "testing"

func TestLine(t *testing.T) {
	if got, want := Line("a\x1b[2Jb\r\n\u202e é → 'x'"), `a\x1b[2Jb\r\n\u202e é → 'x'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := Lines("a\x07\n\tb"), "a\\a\n    b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
