package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// installed is midflight as a user has it: a binary outside the checkout, and a kubeconfig that it must leave alone.
type installed struct {
	*testing.T
	dir string
}

const usersKubeconfig = "this is not even YAML: ["

func install(t *testing.T) installed {
	in := installed{t, t.TempDir()}
	if said, err := exec.Command("go", "build", "-o", in.dir, "../cmd/midflight").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	kubeconfig := filepath.Join(in.dir, "kubeconfig")
	if err := os.WriteFile(kubeconfig, []byte(usersKubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if now, _ := os.ReadFile(kubeconfig); string(now) != usersKubeconfig {
			t.Errorf("the user's kubeconfig now reads %q", now)
		}
	})
	return in
}

func (in installed) command(args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(in.dir, "midflight"), args...)
	command.Dir, command.Env = in.dir, append(os.Environ(), "KUBECONFIG="+filepath.Join(in.dir, "kubeconfig"))
	return command
}

func (in installed) run(wantCode int, args ...string) string {
	in.Helper()
	command := in.command(args...)
	output, _ := command.CombinedOutput() // the exit code is checked
	if code := command.ProcessState.ExitCode(); code != wantCode {
		in.Fatalf("midflight %s exited %d, want %d:\n%s", strings.Join(args, " "), code, wantCode, output)
	}
	return string(output)
}

var clusterName = regexp.MustCompile(`creating cluster (\S+)`)

func (in installed) leftNoCluster(output string) {
	in.Helper()
	name := clusterName.FindStringSubmatch(output)
	if name == nil {
		in.Fatalf("no cluster was made:\n%s", output)
	}
	if left, err := exec.Command("docker", "ps", "-aq", "--filter", "name="+name[1]).Output(); err != nil ||
		len(left) > 0 {
		in.Errorf("containers of %s are left: %s %v", name[1], left, err)
	}
}

func TestDemo(t *testing.T) {
	in, out := install(t), runDir(t)
	said := in.run(0, "demo", "--out", out)
	in.leftNoCluster(said)
	wantText(t, said, "\nFAIL  shop 1.1.0 → 1.2.0 by Helm")
	wantText(t, said, "\nPROVED  ")
	wantText(t, said, "preStopSeconds: ")
	for leg, code := range map[string]int{"red": 1, "fix/1": 0} {
		saved, err := os.ReadFile(filepath.Join(out, leg, "result.json"))
		if judged := in.run(code, "judge", filepath.Join(out, leg), "--output", "json"); err != nil ||
			judged != string(saved) {
			t.Errorf("judge gives another result for %s than the run did (%v):\n%s\n%s", leg, err, judged, saved)
		}
	}
}

func TestInterrupt(t *testing.T) {
	in, out := install(t), runDir(t)
	scenario, err := filepath.Abs("testdata/hangup.yaml")
	if err != nil {
		t.Fatal(err)
	}
	command := in.command("run", scenario, "--soak", "10m", "--out", out)
	progress, err := command.StderrPipe()
	if err != nil || command.Start() != nil {
		t.Fatal("midflight did not start: ", err)
	}
	var output strings.Builder
	for lines, sent := bufio.NewScanner(progress), false; lines.Scan(); {
		output.WriteString(lines.Text() + "\n")
		if !sent && isStep(lines.Text(), "soak for") {
			sent = command.Process.Signal(os.Interrupt) == nil
		}
	}
	_ = command.Wait()
	if command.ProcessState.ExitCode() != 3 {
		t.Fatalf("it exited %d, want 3:\n%s", command.ProcessState.ExitCode(), &output)
	}
	in.leftNoCluster(output.String())

	var result results.Result
	if err := json.Unmarshal([]byte(in.run(3, "judge", out, "--output", "json")), &result); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(strings.Join(result.Reasons, "\n"), "interrupted") {
		t.Errorf("the reasons are %q", result.Reasons)
	}
	if main := mainIncident(result); main.Cause != cause.KeepAliveNotDrained || main.Link != results.ByConntrack ||
		!strings.HasPrefix(main.Pod, "web-") {
		t.Errorf("the main incident is %+v", main)
	}
}

// This is `midflight run ... 2>&1 | tee log` and then Ctrl-C, which ends tee first.
func TestAClosedPipeAndASignalLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	in, out, temp, notes := install(t), runDir(t), t.TempDir(), t.TempDir()
	cluster := borrow(t.Context(), t, soundLeg(t, scenarios.Flags{}))
	scenario, err := filepath.Abs("testdata/lingering.yaml")
	must(t, err)
	reader, writer, err := os.Pipe()
	must(t, err)
	command := in.command("run", scenario, "--kubeconfig", cluster.Kubeconfig(), "--out", out)
	command.Env = append(command.Env, "TMPDIR="+temp, "NOTES="+notes)
	command.Stdout, command.Stderr = writer, writer
	must(t, command.Start())
	writer.Close()
	said := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(reader) // Closing the pipe ends it.
		said <- text
	}()
	var namespace []byte
	for len(namespace) == 0 {
		select {
		case text := <-said:
			t.Fatalf("it ended before its second step: %v\n%s", command.Wait(), text)
		case <-time.After(100 * time.Millisecond):
			namespace, _ = os.ReadFile(filepath.Join(notes, "namespace"))
		}
	}
	must(t, reader.Close())
	must(t, command.Process.Signal(os.Interrupt))
	_ = command.Wait() // The exit code is checked.
	if command.ProcessState.ExitCode() != 3 {
		t.Errorf("it ended with %s, want 3:\n%s", command.ProcessState, <-said)
	}

	name := strings.TrimSpace(string(namespace))
	_, err = cluster.Client().CoreV1().Namespaces().Get(t.Context(), name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("namespace %s is left: %v", name, err)
	}
	ids, err := os.ReadFile(filepath.Join(notes, "ids"))
	must(t, err)
	for id := range strings.FieldsSeq(string(ids)) {
		// One that has ended has no command line, even if nobody has waited for it.
		if line, _ := os.ReadFile("/proc/" + id + "/cmdline"); len(line) > 0 {
			t.Errorf("process %s is left: %q", id, line)
		}
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("TMPDIR holds %v: %v", left, err)
	}
	if judged := in.run(3, "judge", out); !strings.Contains(judged, "interrupted") {
		t.Errorf("judge says:\n%s", judged)
	}
}

// What is committed must be all that it needs: a file that Git ignores would be missing from the binary.
func TestDemoInstalledFromAClone(t *testing.T) {
	if testing.Short() {
		t.Skip("make e2e runs it")
	}
	checkout, err := filepath.Abs("..")
	must(t, err)
	in, clone := installed{t, t.TempDir()}, filepath.Join(t.TempDir(), "a clone")
	for _, command := range []*exec.Cmd{
		exec.Command("git", "clone", "file://"+checkout, clone),
		exec.Command("go", "install", "-C", clone, "./cmd/midflight"),
	} {
		command.Env = append(os.Environ(), "GOBIN="+in.dir)
		if said, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
	}
	must(t, os.RemoveAll(clone))
	in.leftNoCluster(in.run(0, "demo", "--out", runDir(t)))
}

// isStep tells the progress line of a step that has begun from the plan's list of steps.
func isStep(line, title string) bool { return regexp.MustCompile(`\d+/\d+ ` + title).MatchString(line) }
