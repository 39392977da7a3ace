package clusters

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"sigs.k8s.io/kind/pkg/cluster"
)

// clusterLabel is the label by which kind marks a cluster's containers.
const clusterLabel = "io.x-k8s.kind.cluster"

var errNoEngine = errors.New("no container engine: none of docker, nerdctl, finch and podman is on PATH")

// engine is the name of a container engine's command.
type engine string

// detectEngine chooses as kind does. Kind's own detection does not say what it found.
func detectEngine(ctx context.Context) (engine, error) {
	switch chosen := engine(os.Getenv("KIND_EXPERIMENTAL_PROVIDER")); chosen {
	case "":
	case "docker", "podman", "nerdctl", "finch", "nerdctl.lima":
		return chosen, nil
	default:
		return "", fmt.Errorf("KIND_EXPERIMENTAL_PROVIDER is %q; set it to docker, podman, nerdctl, finch or nerdctl.lima",
			chosen)
	}
	for _, candidate := range []engine{"docker", "nerdctl", "finch", "podman"} {
		// The banner tells Docker from another engine installed under its name.
		banner, err := candidate.run(ctx, "-v")
		if err == nil && strings.HasPrefix(strings.ToLower(banner), string(candidate)+" version") {
			return candidate, nil
		}
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return "", errNoEngine
}

func (e engine) kind() *cluster.Provider {
	switch e {
	case "docker":
		return cluster.NewProvider(cluster.ProviderWithDocker())
	case "podman":
		return cluster.NewProvider(cluster.ProviderWithPodman())
	}
	return cluster.NewProvider(cluster.ProviderWithNerdctl(string(e)))
}

// command is out of reach of a terminal's Ctrl-C, which would otherwise cut short the clean-up that it asks for.
func (e engine) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(e), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	return cmd
}

func (e engine) run(ctx context.Context, args ...string) (string, error) {
	return output(ctx, e.command(ctx, args...))
}

func output(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	return stdout.String(), commandError(ctx, cmd, err, stderr.String())
}

func commandError(ctx context.Context, cmd *exec.Cmd, err error, stderr string) error {
	if err == nil {
		return nil
	}
	name := strings.Join(cmd.Args[:2], " ")
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", name, context.Cause(ctx))
	}
	return fmt.Errorf("%s: %s (%w)", name, lastLines(stderr, 5), err)
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

func (e engine) ping(ctx context.Context) error {
	if _, err := e.run(ctx, "ps", "-q"); err != nil {
		return fmt.Errorf("the %s engine does not answer: %w", e, err)
	}
	return nil
}

func (e engine) containers(ctx context.Context, clusterName string) ([]string, error) {
	names, err := e.run(ctx, "ps", "-a", "--filter", "label="+clusterLabel+"="+clusterName, "--format", "{{.Names}}")
	return strings.Fields(names), err
}

// inspectImage returns the engine's own ID, which is the config digest in some image stores and not in others.
func (e engine) inspectImage(ctx context.Context, ref string) (id string, repoDigests []string, err error) {
	answer, err := e.run(ctx, "image", "inspect", "--format", "{{.Id}}{{range .RepoDigests}} {{.}}{{end}}", "--", ref)
	id, rest, _ := strings.Cut(strings.TrimSpace(answer), " ")
	return id, strings.Fields(rest), err
}
