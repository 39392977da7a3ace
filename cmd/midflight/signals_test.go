package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds a wait that only a fault makes long.
const patience = time.Minute

// family starts a process of each kind that has escaped a signal, and notes the IDs in the file "family".
const family = `
sleep 300 & echo $! >>ids
(sleep 300 & echo $! >>ids)
(env -i /bin/sleep 300 & echo $! >>ids; touch bare; wait) &
until [ -e bare ]; do sleep 0.01; done
(trap '' INT TERM HUP; exec sleep 300) & echo $! >>ids
if command -v setsid >/dev/null; then (setsid sleep 300 & echo $! >>ids); fi
echo $$ >>ids
mv ids family
`

// program is midflight in a process group of its own, with a TMPDIR of its own.
type program struct {
	*testing.T
	*exec.Cmd
	temp  string
	ended chan struct{}
}

func newProgram(t *testing.T, args ...string) *program {
	self, err := os.Executable()
	must(t, err)
	p := &program{T: t, Cmd: exec.Command(self, args...), temp: t.TempDir(), ended: make(chan struct{})}
	p.Dir, p.Env = t.TempDir(), append(os.Environ(), asCommand+"=1", "TMPDIR="+p.temp)
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return p
}

func (p *program) in(name string) string { return filepath.Join(p.Dir, name) }

func (p *program) start() {
	must(p.T, p.Start())
	go func() {
		defer close(p.ended)
		_ = p.Wait() // The exit code is checked.
	}()
	p.Cleanup(func() {
		_ = p.Process.Kill()
		for _, id := range p.survivors() {
			_ = syscall.Kill(id, syscall.SIGKILL)
		}
		<-p.ended
	})
}

func (p *program) await(what string, happened func() bool) {
	p.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("%s did not happen", what)
		}
	}
}

func (p *program) awaitFile(name string) {
	p.Helper()
	p.await(name, func() bool {
		_, err := os.Stat(p.in(name))
		return err == nil
	})
}

func (p *program) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// expectCleanExit checks the code, and that no process and no temporary file is left.
func (p *program) expectCleanExit(code int) {
	p.Helper()
	p.await("the exit", p.hasEnded)
	if p.ProcessState.ExitCode() != code {
		p.Errorf("it ended with %s, want %d", p.ProcessState, code)
	}
	if left := p.survivors(); len(left) > 0 {
		p.Errorf("the processes %v outlive it", left)
	}
	if left, err := os.ReadDir(p.temp); err != nil || len(left) > 0 {
		p.Errorf("TMPDIR holds %v: %v", left, err)
	}
}

func (p *program) survivors() (ids []int) {
	noted, _ := os.ReadFile(p.in("family"))
	for word := range strings.FieldsSeq(string(noted)) {
		id, _ := strconv.Atoi(word)
		// A zombie's state is there for as long as nobody waits for it.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
		if id > 0 && syscall.Kill(id, 0) == nil && !bytes.Contains(stat, []byte(") Z ")) {
			ids = append(ids, id)
		}
	}
	return ids
}

// pipeOutputs gives the program one pipe for both outputs, and returns the end that reads.
func (p *program) pipeOutputs() *os.File {
	reader, writer, err := os.Pipe()
	must(p.T, err)
	p.Stdout, p.Stderr = writer, writer
	p.Cleanup(func() { _ = errors.Join(reader.Close(), writer.Close()) })
	return reader
}

func (p *program) expectJudged(reason string) {
	p.Helper()
	_, saved := savedResult(p.T, p.in("out"))
	_, judged, _ := midflight(p.Context(), "judge", p.in("out"), "--output", "json")
	if judged != saved || !strings.Contains(saved, reason) {
		p.Errorf("want %q in both of:\n%s\n%s", reason, saved, judged)
	}
}

func loadAround(t *testing.T, script string) *program {
	url := startSpoiler(t, 1_000_000).URL
	return newProgram(t, "load", url, "--rate", "20", "--out", "out", "--", "sh", "-c", script)
}

func TestEverySignalEndsInACleanUpAndAVerdict(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		for _, how := range []string{"alone", "with its group", "after its reader"} {
			t.Run(fmt.Sprint(signal, " ", how), func(t *testing.T) {
				t.Parallel()
				p := loadAround(t, family+"sleep 300")
				reader := p.pipeOutputs()
				p.start()
				p.awaitFile("family")
				target := p.Process.Pid
				switch how {
				case "with its group":
					target = -target
				case "after its reader":
					must(t, reader.Close())
				}
				must(t, syscall.Kill(target, signal))
				p.expectCleanExit(exitInconclusive)
				p.expectJudged(`"verdict": "inconclusive"`)
			})
		}
	}
}

func TestAClosedPipeEndsInACleanUpAndAVerdict(t *testing.T) {
	url := startSpoiler(t, 1_000_000).URL
	for name, p := range map[string]*program{
		"its output was closed": newProgram(t, "load", url, "--duration", "5m", "--out", "out"),
		// The command must not inherit an ignored SIGPIPE, or it would print for ever.
		"inconclusive": loadAround(t, family+"while :; do echo line; sleep 0.1; done"),
	} {
		reader := p.pipeOutputs()
		p.start()
		if name == "inconclusive" {
			p.awaitFile("family")
		}
		must(t, reader.Close())
		p.expectCleanExit(exitInconclusive)
		p.expectJudged(name)
	}
}

func TestASecondInterruptLeavesNoChild(t *testing.T) {
	p := loadAround(t, "trap '' INT TERM"+family+"while :; do sleep 0.1; done")
	p.start()
	p.awaitFile("family")
	p.await("the exit", func() bool {
		_ = p.Process.Signal(os.Interrupt)
		return p.hasEnded()
	})
	p.expectCleanExit(exitInconclusive)
	if code, _, stderr := midflight(t.Context(), "judge", p.in("out")); code != exitInconclusive {
		t.Errorf("judge exits %d: %s", code, stderr)
	}
}

func TestWhatACommandStartsOutlivesARunThatEndsByItself(t *testing.T) {
	p := loadAround(t, `read -r line; [ "$line" = typed ] || exit 1; sleep 300 & echo $! >family`)
	p.Stdin = strings.NewReader("typed\n")
	// A report that nobody reads is no reason to end the server.
	must(t, p.pipeOutputs().Close())
	p.Stderr = nil
	p.start()
	p.await("the exit", p.hasEnded)
	if len(p.survivors()) != 1 {
		t.Error("the server that the command started is gone")
	}
}

func TestPrintingIntoAClosedPipeEndsQuietly(t *testing.T) {
	project := inProject(t, twoLegs)
	runInto(t, "out")
	for _, args := range [][]string{
		{"report", "out"}, {"judge", "out"}, {"plan", "s.yaml"}, {"lint", "s.yaml"}, {"schema"},
	} {
		p := newProgram(t, args...)
		must(t, p.pipeOutputs().Close())
		var stderr bytes.Buffer
		p.Dir, p.Stderr = project, &stderr
		p.start()
		p.expectCleanExit(exitClosedPipe)
		if strings.Contains(stderr.String(), "midflight:") {
			t.Errorf("%q said: %s", args, &stderr)
		}
	}
}

// writeProject gives the program a chart in ./chart, and s.yaml to upgrade it to itself.
func (p *program) writeProject(scenario string) {
	publish(p.T, p.Dir, "1.0.0")
	must(p.T, os.Rename(p.in("charts/shop-1.0.0"), p.in("chart")))
	writeFile(p.T, p.in("s.yaml"), "from: ./chart\nto: ./chart\ntargets: [web:80/]\n"+scenario)
}

// openFIFO returns once the program is reading the FIFO, by when it has begun to watch for signals.
func (p *program) openFIFO(name string) (file *os.File) {
	p.await("the reading of "+name, func() bool {
		var err error
		file, err = os.OpenFile(p.in(name), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err == nil
	})
	p.Cleanup(func() { file.Close() })
	return file
}

const endlessTemplate = `{{ $many := until 100000 }}{{ range $many }}{{ range $many }}{{ end }}{{ end }}`

func TestASignalEndsReadingAndRendering(t *testing.T) {
	for _, command := range []string{"run", "plan", "lint"} {
		for _, stuckIn := range []string{"reading", "rendering"} {
			t.Run(command+" "+stuckIn, func(t *testing.T) {
				t.Parallel()
				p := newProgram(t, command, "s.yaml", "--values", "values.yaml")
				p.writeProject("")
				writeFile(t, p.in("chart/templates/endless.yaml"), endlessTemplate)
				must(t, syscall.Mkfifo(p.in("values.yaml"), 0o600))
				p.start()
				if values := p.openFIFO("values.yaml"); stuckIn == "rendering" {
					must(t, values.Close())
					// The test holds either way, but an earlier signal would not meet the template.
					time.Sleep(500 * time.Millisecond)
				}
				must(t, p.Process.Signal(syscall.SIGTERM))
				p.expectCleanExit(exitInconclusive)
			})
		}
	}
}

func TestASignalDuringABuildLeavesNothing(t *testing.T) {
	for name, args := range map[string][]string{
		"run": {"run", "s.yaml"}, "agent-image": {"agent-image", "agent:1", "--out", "agent.tar"},
	} {
		for _, traps := range []string{"", "trap '' INT TERM"} {
			t.Run(name+" "+traps, func(t *testing.T) {
				t.Parallel()
				p := newProgram(t, args...)
				p.writeProject("images: [{name: 'a:1', go: .}]\n")
				work := `mkdir "${GOTMPDIR:-$TMPDIR}/go-build1"`
				script := fmt.Sprintf("#!/bin/sh\ncd '%s'\n%s\n%s%ssleep 300", p.Dir, traps, work, family)
				writeFile(t, p.in("bin/go"), script)
				must(t, os.Chmod(p.in("bin/go"), 0o755))
				p.Env = append(p.Env, "PATH="+p.in("bin")+":"+os.Getenv("PATH"))
				// An image in the user's cache would not be built.
				p.Env = append(p.Env, "HOME="+p.Dir, "XDG_CACHE_HOME="+p.Dir)
				p.start()
				p.awaitFile("family")
				must(t, p.Process.Signal(syscall.SIGTERM))
				p.expectCleanExit(exitInconclusive)
				if _, err := os.Stat(p.in("agent.tar")); err == nil {
					t.Error("half an archive is left")
				}
			})
		}
	}
}
