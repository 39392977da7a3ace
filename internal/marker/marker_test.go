package marker

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
)

func TestFindLooksInside(t *testing.T) {
	for _, word := range []string{Word, "plain"} {
		content := []byte(strings.Repeat("a "+word, 50))
		for range 3 {
			var zipped bytes.Buffer
			writer := gzip.NewWriter(&zipped)
			_, err := writer.Write(content)
			if err := errors.Join(err, writer.Close()); err != nil {
				t.Fatal(err)
			}
			content = []byte(`{"a": "` + base64.StdEncoding.EncodeToString(zipped.Bytes()) + `"}`)
		}
		if found := Find(content); (found != "") != (word == Word) {
			t.Errorf("with %s inside, it found %q", word, found)
		}
	}
}
