package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func wantMasked(t *testing.T, secrets *Secrets, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		want = strings.ReplaceAll(want, "█", Mask)
		if got := secrets.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
		if again := secrets.Text(want); again != want {
			t.Errorf("%q became %q when it was masked again", want, again)
		}
	}
}

func TestASecretIsMaskedInEachEncoding(t *testing.T) {
	const secret = `quo"ted\<plum> & é/'MARKER`
	var secrets Secrets
	secrets.Add(secret)
	asJSON := func(text string) string {
		encoded, _ := json.Marshal(text)
		return string(encoded)
	}
	wantMasked(t, &secrets, map[string]string{
		"is " + secret + ".":          "is █.",
		strconv.Quote(secret):         `"█"`,
		strconv.QuoteToASCII(secret):  `"█"`,
		asJSON(secret):                `"█"`,
		asJSON(asJSON(secret)):        `"\"█\""`,
		asJSON(strconv.Quote(secret)): `"\"█\""`,
		url.QueryEscape(secret):       "█",
		url.PathEscape(secret):        "█",
		html.EscapeString(secret):     "█",

		hex.EncodeToString([]byte(secret)):                "█",
		base64.StdEncoding.EncodeToString([]byte(secret)): "█",
	})
	for _, user := range []string{"a:", "ab:", "abc:"} {
		got := secrets.Text(base64.StdEncoding.EncodeToString([]byte(user + secret + "\n")))
		if len(got) > len(Mask)+12 {
			t.Errorf("after %q, in base64, it became %q", user, got)
		}
	}
}

func TestWhereSecretsComeFrom(t *testing.T) {
	var secrets Secrets
	secrets.Add("no", "true", "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQ\n-----END KEY-----\n")
	secrets.AddRequest("http://from-user@web/?sig=from-query&page=first", http.Header{
		"Authorization": {"Bearer abc.def.ghi", "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:basic"))},
		"Content-Type":  {"application/json"},
	}, []byte(`{"card": {"number": 4111111111111111, "note": "from-body"}, "state": "new"}`))
	secrets.AddRequest("/login", nil, []byte("user=ann&pin=from%20form"))
	secrets.AddObject(map[string]any{
		"kind": "Secret", "data": map[string]any{"a": "ZnJvbS1kYXRh"},
		"stringData": map[string]any{"dsn": "postgres://app:in%2Fdsn@db/shop"},
	})
	secrets.AddObject(map[string]any{"kind": "ConfigMap", "data": map[string]any{"a": "public"}})
	secrets.AddObject(map[string]any{"kind": "Pod", "spec": map[string]any{
		"args": []any{"--db-password", "from-args", "--mode", "fast"},
		"env":  []any{map[string]any{"name": "DB_PASSWORD", "value": "from-env"}},
	}})
	secrets.AddArguments([]string{"tool", "--token", "from-step"})
	secrets.AddPatch("secret/keys", `{"stringData": {"a": "from-patch"}}`)
	wantMasked(t, &secrets, map[string]string{
		"12:00 MIIEvQIBADANBgkqhkiG9w0BAQ":                  "12:00 █",
		"bad abc.def.ghi, basic, from-user":                 "bad █, █, █",
		"from-query from-body 4111111111111111 from form":   "█ █ █ █",
		"from-data in/dsn":                                  "█ █",
		"from-args from-env from-step from-patch":           "█ █ █ █",
		"no true Bearer application/json first public fast": "no true Bearer application/json first public fast",
	})
	if got := secrets.Excerpt("it is abc.def.g"); got != "it is "+Mask {
		t.Errorf("a secret that was cut short became %q", got)
	}
}

func TestCredentialsThatTheRunDoesNotKnow(t *testing.T) {
	// These are joined, so that a scanner does not take this file for a leak.
	awsKey, githubToken := "AKIA"+"LALEMEL33243OLIB", "ghp_"+"k3J9x2LmQ8vB7nT4wY6zR1cD5fH0aS9eU2iP"
	pem := "-----BEGIN PRIVATE" + " KEY-----\n" + strings.Repeat("MARKER6", 10)
	wantMasked(t, &Secrets{}, map[string]string{
		"using " + awsKey + " now":                "using █ now",
		"clone with " + githubToken:               "clone with █",
		pem + "\n-----END PRIVATE KEY-----\nnext": "█\nnext",
		pem:                                    "-----BEGIN PRIVATE" + " KEY-----█",
		"Authorization: Bearer X-1234":         "Authorization: Bearer █",
		`{"Authorization":["Basic YTpi"]}`:     `{"Authorization":["Basic █"]}`,
		"[--db-password hunter2 --port 80]":    "[--db-password █ --port 80]",
		"host=db password=hunter2 sslmode=off": "host=db password=█ sslmode=off",
		`{"password": "two words"}`:            `{"password": "█"}`,
		"postgres://app:a@bcd@db/x":            "postgres://app:█@db/x",
		"https://a-token@git.example/x":        "https://█@git.example/x",
		"app:hunter2@tcp(db:3306)/x":           "app:█@tcp(db:3306)/x",

		`secret "db-keys" not found`:              `secret "db-keys" not found`,
		"couldn't find key absent in Secret a/b":  "couldn't find key absent in Secret a/b",
		"the token has expired; password: wrong?": "the token has expired; password: wrong?",
		"oci://example.com/shop@sha256:ab":        "oci://example.com/shop@sha256:ab",
	})
}

func TestANameStaysReadableThoughASecretEqualsIt(t *testing.T) {
	var secrets Secrets
	secrets.Add("shop", "postgres", "1.4.2")
	secrets.AddNames("shop-web-7f4", "postgres", "1.4.2")
	const onlyNames = "Pod/shop-web-7f4 cannot reach postgres.db.svc since 1.4.2."
	wantMasked(t, &secrets, map[string]string{
		onlyNames:                        onlyNames,
		"the user is shop, not shop-web": "the user is █, not █-web",
	})
}

func TestAMaskedErrorKeepsItsCause(t *testing.T) {
	var secrets Secrets
	secrets.Add("hunter2")
	err := secrets.Error(fmt.Errorf("hunter2: %w", io.EOF))
	if err.Error() != Mask+": EOF" || !errors.Is(err, io.EOF) || secrets.Error(nil) != nil {
		t.Errorf("got %v", err)
	}
}

func TestWithholdJudgesByFormAndNotByName(t *testing.T) {
	const given = `{"colour":"hunter2","pin":12345678,"list":["--flag",3],` +
		`"memory":"512Mi","on":true,"tag":"v1.2.3","x":null}`
	const want = `{"colour":"█","list":["█",3],"memory":"512Mi","on":true,"pin":"█","tag":"v1.2.3","x":null}`
	var values map[string]any
	if err := json.Unmarshal([]byte(given), &values); err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(new(Secrets).Withhold(values))
	if err != nil || string(got) != strings.ReplaceAll(want, "█", Mask) || values["colour"] != "hunter2" {
		t.Errorf("got %s, %v", got, err)
	}
}

// A small alphabet makes secrets that overlap and that start with each other.
func TestNoSecretIsLeftInAnyText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	textOf := func(length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = "XY"[random.IntN(2)]
		}
		return string(text)
	}
	for range 300 {
		var secrets Secrets
		added := []string{textOf(4 + random.IntN(6)), textOf(4 + random.IntN(6)), textOf(9), textOf(12)}
		secrets.Add(added...)
		text := textOf(60)
		masked, holdsOne := secrets.Text(text), false
		for _, secret := range added {
			holdsOne = holdsOne || strings.Contains(text, secret)
			if strings.Contains(masked, secret) {
				t.Fatalf("%q became %q, which still holds %q", text, masked, secret)
			}
		}
		if holdsOne != (masked != text) {
			t.Fatalf("with %q, %q became %q", added, text, masked)
		}
	}
}

// BenchmarkLog masks the most that is kept of a log, in which every line has keywords of the slowest rules.
func BenchmarkLog(b *testing.B) {
	var secrets Secrets
	secrets.Add("hunter2", "another secret")
	const line = `2026-01-02T03:04:05.678Z 10.244.0.7 "GET /api/v1/items?key=12 HTTP/1.1" 200 512 access granted` + "\n"
	log := strings.Repeat(line, (512<<10)/len(line))
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		secrets.Text(log)
	}
}

// BenchmarkFailure masks the text of a failed request, which differs from the last by its port.
func BenchmarkFailure(b *testing.B) {
	var secrets Secrets
	secrets.Add("hunter2", "another secret")
	for port := 0; b.Loop(); port++ {
		secrets.Excerpt("read tcp 10.244.0.1:" + strconv.Itoa(port) + "->10.96.0.7:80: read: connection reset by peer")
	}
}
