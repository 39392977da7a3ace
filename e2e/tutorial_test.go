package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// The tutorial's image comes from Docker Hub. This one is Debian's nginx, which scripts/nginx-image makes.
var withLocalNginx = strings.NewReplacer(
	"repository: nginx", "repository: midflight.local/nginx", `tag: ""`, `tag: "1.26"`)

func TestTutorial(t *testing.T) {
	needTools(t)
	in := install(t)
	page, err := os.ReadFile("../docs/tutorial.md")
	must(t, err)
	steps := []struct {
		code int
		says []string
	}{
		{},
		{},
		{1, []string{"old release: 0.1.0 at the git tag v0.1.0", "is loaded from the engine", "exit-before-deregistration"}},
		{0, []string{"PROVED", "kubectl patch deployment/shop"}},
		{},
		{0, []string{"PASS", "has fixed this"}},
	}
	blocks := shellBlock.FindAllStringSubmatch(string(page), -1)
	if len(blocks) != len(steps) {
		t.Fatalf("the tutorial has %d steps, and the test %d", len(blocks), len(steps))
	}
	for i, step := range steps {
		shell := exec.Command("bash", "-e", "-c", blocks[i][1])
		shell.Dir = in.dir
		shell.Env = append(os.Environ(), "PATH="+in.dir+":"+os.Getenv("PATH"), "GIT_CONFIG_GLOBAL="+os.DevNull,
			"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com")
		said, _ := shell.CombinedOutput() // The exit code is checked.
		t.Logf("%s%s", blocks[i][1], said)
		if shell.ProcessState.ExitCode() != step.code {
			t.Fatalf("it ended with %s, want %d", shell.ProcessState, step.code)
		}
		for _, text := range step.says {
			wantText(t, string(said), text)
		}
		if path := filepath.Join(in.dir, "shop/values.yaml"); i == 0 {
			values, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, []byte(withLocalNginx.Replace(string(values))), 0o600))
		}
	}
}
