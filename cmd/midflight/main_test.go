package main

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/internal/spoiler"
	"github.com/midflight-dev/midflight/results"
)

const referenceChart = "../../scenarios/reference/chart"

func midflight(ctx context.Context, args ...string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	code = execute(ctx, args, &out, &errs)
	return code, out.String(), errs.String()
}

func savedResult(t *testing.T, dir string) (result results.Result, text string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, "result.json"))
	if err == nil {
		err = json.Unmarshal(content, &result)
	}
	if err != nil {
		t.Fatal(err)
	}
	return result, string(content)
}

func startSpoiler(t *testing.T, every int, spoils ...spoiler.Spoil) *spoiler.Server {
	t.Helper()
	server, err := spoiler.Start(spoiler.Every(every, spoils...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server
}

func TestLoadCountsEqualTheServersOwn(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		server, out := startSpoiler(t, 5, spoiler.All()...), t.TempDir()
		code, stdout, stderr := midflight(t.Context(), "load", server.URL, "--rate", "200", "--duration", "1s",
			"--connections", "4", "--method", method,
			"--timeout", "3s", "--platform-header", spoiler.ComponentHeader, "--expect-body", spoiler.Body, "--out", out)
		spoiled := func(spoils ...spoiler.Spoil) (count int64) {
			for _, spoil := range spoils {
				count += int64(server.Tally().BySpoil[spoil])
			}
			return count
		}
		want := results.Ledger{
			Scheduled: 200, OK: 160, Transport: spoiled(spoiler.Reset, spoiler.Close, spoiler.Truncate, spoiler.Hang),
			Platform: spoiled(spoiler.Attributed), Unattributed: spoiled(spoiler.BareError, spoiler.Redirect, spoiler.WrongBody),
		}
		result, saved := savedResult(t, out)
		if got := result.Streams[0].Ledger; code != exitFail || got != want || server.Tally().Requests != 200 {
			t.Errorf("%s: exit %d with %+v, want %+v\n%s%s", method, code, got, want, stdout, stderr)
		}
		if err := os.Remove(filepath.Join(out, "result.json")); err != nil {
			t.Fatal(err)
		}
		if code, judged, _ := midflight(t.Context(), "judge", out, "--output", "json"); code != exitFail || judged != saved {
			t.Errorf("judge exits %d with another result:\n%s", code, judged)
		}
	}
}

func TestLoadKeepsTheContractAndNoCredential(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "\x1b[2J"+r.Header.Get("Authorization")+r.URL.RawQuery, http.StatusUnauthorized)
	}))
	defer server.Close()
	out := t.TempDir()
	_, stdout, _ := midflight(t.Context(), "load", server.URL+"/?token=hunter23", "--duration", "200ms", "-H",
		"Authorization: Bearer hunter22", "--out", out)
	if _, saved := savedResult(t, out); !strings.Contains(saved, `"findings": []`) ||
		!strings.Contains(saved, `"faults": []`) || strings.Contains(saved, "null") {
		t.Errorf("empty lists must be []:\n%s", saved)
	}
	if strings.Contains(stdout, "\x1b") || !strings.Contains(stdout, "[redacted]") {
		t.Errorf("the report is %q", stdout)
	}
	files, _ := filepath.Glob(filepath.Join(out, "*.*"))
	for _, file := range files {
		if content, err := os.ReadFile(file); err != nil || bytes.Contains(content, []byte("hunter2")) {
			t.Errorf("%s holds a credential: %v", file, err)
		}
	}
}

func TestLoadThatProvesNothingIsInconclusive(t *testing.T) {
	server := startSpoiler(t, 1)
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for want, c := range map[string]struct {
		ctx  context.Context
		args []string
	}{
		"the command failed":     {t.Context(), []string{"--", "sh", "-c", "sleep 0.2; exit 4"}},
		"before the command did": {t.Context(), []string{"--duration", "100ms", "--", "sleep", "0.3"}},
		"too few requests":       {t.Context(), []string{"--rate", "1", "--", "true"}},
		"interrupted":            {interrupted, nil},
	} {
		code, stdout, stderr := midflight(c.ctx, append([]string{"load", server.URL, "--out", t.TempDir()}, c.args...)...)
		if code != exitInconclusive || !strings.Contains(stdout, want) {
			t.Errorf("exit %d, want 3 and %q:\n%s%s", code, want, stdout, stderr)
		}
	}
}

func TestBadInputExitsTwoBeforeAnyCluster(t *testing.T) {
	t.Setenv("PATH", "") // with no engine, reaching for a cluster would exit 3
	dir := t.TempDir()
	chart, err := filepath.Abs(referenceChart)
	if err != nil {
		t.Fatal(err)
	}
	scenario := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte("from: "+chart+"\nto: "+chart+"\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	run := func(more ...string) []string { return append([]string{"run", "--from", chart, "--to", chart}, more...) }
	for want, args := range map[string][]string{
		`key.yaml:3: unknown key "target"; did you mean "targets"?`: {
			"run", scenario("key.yaml", "target: web:80/"),
		},
		`service.yaml:4: target wbe:80/: shop 1.2.0, as release "shop", renders no Service "wbe"; did you mean "web"?`: {
			"run", scenario("service.yaml", "targets:\n  - wbe:80/"),
		},
		`apply.yaml:5: `: {"run", scenario("apply.yaml", "targets: [web:80/]\nbefore:\n  - apply: absent.yaml")},
		`has no TCP port "8443"; choose from 80, http`: run("--target", "web:8443/"),
		`./absent`:                  {"run", "--from", chart, "--to", "./absent", "--target", "web:80/"},
		`1.2.0`:                     {"run", "--from", "9.9.9", "--to", chart, "--target", "web:80/"},
		`no load to send`:           run(),
		`--values: open absent`:     run("--target", "web:80/", "--values", "absent"),
		`has no value`:              run("--target", "web:80/", "--set", "proxy"),
		`--kubeconfig: `:            run("--target", "web:80/", "--kubeconfig", ""),
		`invalid argument "soon"`:   run("--soak", "soon"),
		`unknown command "rnu"`:     {"rnu"},
		`not a run directory`:       {"judge", dir},
		`did you mean "junit"?`:     {"report", dir, "--output", "juint"},
		`the URL must be like`:      {"load", "localhost"},
		`a command goes after --`:   {"load", "http://127.0.0.1:1", "sleep"},
		`executable file not found`: {"load", "http://127.0.0.1:1", "--", "absent"},
	} {
		if code, _, stderr := midflight(t.Context(), args...); code != exitBadInput || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit %d, want 2 and %q:\n%s", args, code, want, stderr)
		}
	}
}

func TestWithNoEngineARunIsInconclusiveAndDoctorSaysWhy(t *testing.T) {
	t.Setenv("PATH", "")
	out := t.TempDir()
	code, _, _ := midflight(t.Context(), "run", "--from", referenceChart, "--to", referenceChart, "--target", "web:80/",
		"--set", "db.password=hunter22", "--out", out)
	if result, saved := savedResult(t, out); code != exitInconclusive || result.Verdict != results.Inconclusive ||
		strings.Contains(saved, "hunter22") {
		t.Errorf("exit %d:\n%s", code, saved)
	}
	if code, stdout, _ := midflight(t.Context(), "doctor"); code != exitFail || !strings.Contains(stdout, "engine") {
		t.Errorf("doctor exits %d:\n%s", code, stdout)
	}
}

func TestTheRoundsOfSeveralLegsAreAllFound(t *testing.T) {
	out, want := t.TempDir(), []string(nil)
	for _, round := range []string{"a/1", "a/2", "b/1"} {
		want = append(want, filepath.Join(out, round))
		writer, err := results.Create(filepath.Join(out, round), results.Run{}, &redact.Secrets{})
		if err != nil || writer.Close() != nil {
			t.Fatal(err)
		}
	}
	if _, dirs, err := judgeSaved([]string{out}); err != nil || !slices.Equal(dirs, want) {
		t.Errorf("it found %q: %v", dirs, err)
	}
}

func TestExitCodeOfSeveralLegs(t *testing.T) {
	gated := func(verdict results.Verdict) results.Result { return results.Result{Verdict: verdict, Gates: true} }
	for _, c := range []struct {
		legs []results.Result
		want int
	}{
		{[]results.Result{gated(results.Pass), {Verdict: results.Fail}}, exitPass},
		{[]results.Result{gated(results.Pass), {Verdict: results.Inconclusive}}, exitInconclusive},
		{[]results.Result{gated(results.Inconclusive), gated(results.Fail)}, exitFail},
		{[]results.Result{gated("")}, exitInconclusive},
	} {
		if got := exitFor(c.legs...).code; got != c.want {
			t.Errorf("%+v: got %d, want %d", c.legs, got, c.want)
		}
	}
}
