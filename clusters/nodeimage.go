package clusters

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

// pullAttempts allows for a download of several hundred megabytes that breaks off.
const pullAttempts = 4

// pullNodeImage does what kind would, but can be interrupted.
func pullNodeImage(ctx context.Context, e engine, image string, config Config) error {
	if _, _, err := e.inspectImage(ctx, image); err == nil {
		return nil
	}
	config.progress("pulling %s", image)
	for attempt := 1; ; attempt++ {
		_, err := e.run(ctx, "pull", "--", image)
		if err == nil {
			return nil
		}
		err = fmt.Errorf("the node image %s is not in the engine and cannot be pulled: %w", image, err)
		// An engine's exit code does not tell a missing image from a broken download.
		if strings.Contains(err.Error(), "manifest unknown") || strings.Contains(err.Error(), "not found") {
			return fmt.Errorf("%w; kind publishes only some patch versions, so choose one from its release notes", err)
		}
		if attempt == pullAttempts || interrupt.Sleep(ctx, time.Duration(attempt)*time.Second) != nil {
			return err
		}
	}
}

// versionIn reads the version of Kubernetes in a node image, which its tag need not give.
func versionIn(ctx context.Context, e engine, image string) (*version.Version, error) {
	text, err := e.run(ctx, "run", "--rm", "--network", "none", "--entrypoint", "cat", image, "/kind/version")
	if err != nil {
		return nil, fmt.Errorf("%s is not a kind node image: %w", image, err)
	}
	found, err := version.ParseSemantic(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not a kind node image: %w", image, err)
	}
	return found, nil
}

// withoutTag leaves a pinned image's digest alone. `manifest inspect` would fetch the tag, which kind may have moved.
func withoutTag(image string) string {
	if strings.Contains(image, "@") {
		return fullName(image)
	}
	return image
}

// checkCgroups fails if the kubelet would refuse to start. An engine that does not tell its cgroups is trusted.
func checkCgroups(ctx context.Context, e engine, kubernetes *version.Version) error {
	if !kubernetes.AtLeast(version.MajorMinor(1, 35)) {
		return nil
	}
	format := "{{.CgroupVersion}}"
	if e == "podman" {
		format = "{{.Host.CgroupsVersion}}"
	}
	answer, err := e.run(ctx, "info", "--format", format)
	if err == nil && strings.TrimPrefix(strings.TrimSpace(answer), "v") == "1" {
		return fmt.Errorf("the %s engine has cgroup v1, on which the kubelet of Kubernetes %s does not start", e, kubernetes)
	}
	return nil
}

const cgroupFix = "Move the machine to cgroup v2, or choose a node image of Kubernetes 1.34 or earlier."
