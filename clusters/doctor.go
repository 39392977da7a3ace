package clusters

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

// Check is one finding of Doctor. Fix is set when it is not OK.
type Check struct {
	Name        string
	OK          bool
	Detail, Fix string
}

const (
	// doctorTimeout bounds each question to the engine.
	doctorTimeout = 15 * time.Second
	// Each request in flight holds a socket, and a stalled Service keeps many in flight.
	minOpenFiles = 4096
	// Nodes share the host's inotify limits. These let a stock Linux through with two nodes.
	inotifyInstancesPerNode = 64
	inotifyWatchesPerNode   = 4096

	inotifyInstancesFile = "/proc/sys/fs/inotify/max_user_instances"
	inotifyWatchesFile   = "/proc/sys/fs/inotify/max_user_watches"
)

// Doctor checks whether this machine can make the cluster. It changes nothing and pulls nothing.
func Doctor(ctx context.Context, config Config) []Check {
	if err := config.validate(); err != nil {
		return []Check{{Name: "cluster settings", Detail: err.Error(), Fix: "Correct the setting."}}
	}
	e, check := checkEngine(ctx)
	checks := []Check{check}
	if check.OK {
		checks = append(checks, checkNodeImage(ctx, e, config.image()))
		checks = append(checks, checkKubelet(ctx, e, config.image())...)
	}
	var files syscall.Rlimit
	// Go has already raised this limit as far as it may.
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err == nil {
		const fix = "Raise the hard limit, as in: ulimit -n 65536"
		checks = append(checks, checkLimit("open files", files.Cur, minOpenFiles, fix))
	}
	return append(checks, checkInotify(readFiles(inotifyInstancesFile, inotifyWatchesFile), config.Nodes)...)
}

func checkEngine(ctx context.Context) (engine, Check) {
	const name = "container engine"
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	e, err := detectEngine(ctx)
	if err != nil {
		const fix = "Install Docker, Podman or nerdctl, or attach to a cluster with --kubeconfig."
		return "", Check{Name: name, Detail: err.Error(), Fix: fix}
	}
	if err := e.ping(ctx); err != nil {
		fix := fmt.Sprintf("Start it, and see that `%s ps` works for this user.", e)
		return "", Check{Name: name, Detail: err.Error(), Fix: fix}
	}
	return e, Check{Name: name, OK: true, Detail: string(e) + " answers"}
}

func checkNodeImage(ctx context.Context, e engine, image string) Check {
	const name = "node image"
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	if _, _, err := e.inspectImage(ctx, image); err == nil {
		return Check{Name: name, OK: true, Detail: image + " is present"}
	}
	if _, err := e.run(ctx, "manifest", "inspect", "--", withoutTag(image)); err != nil {
		return Check{
			Name: name, Detail: fmt.Sprintf("%s is neither present nor reachable: %v", image, err),
			Fix: fmt.Sprintf("Check its name and the network, bring it in with `%s load`, or give another --node-image.", e),
		}
	}
	return Check{Name: name, OK: true, Detail: image + " can be pulled"}
}

// checkKubelet takes the version of Kubernetes from the image's tag, and has nothing to say if that is no version.
func checkKubelet(ctx context.Context, e engine, image string) []Check {
	const name = "cgroups"
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	tagged, _, _ := strings.Cut(image, "@")
	kubernetes, err := version.ParseSemantic(tagged[strings.LastIndex(tagged, ":")+1:])
	if err != nil {
		return nil
	}
	if err := checkCgroups(ctx, e, kubernetes); err != nil {
		return []Check{{Name: name, Detail: err.Error(), Fix: cgroupFix}}
	}
	return []Check{{Name: name, OK: true, Detail: fmt.Sprintf("Kubernetes %s accepts them", kubernetes)}}
}

// checkInotify has nothing to say where the files are missing, as on macOS.
func checkInotify(files map[string]string, nodes int) []Check {
	var checks []Check
	count := uint64(max(nodes, 2))
	if have, ok := numberAfter(files[inotifyInstancesFile], ""); ok {
		need := count * inotifyInstancesPerNode
		fix := fmt.Sprintf("sudo sysctl fs.inotify.max_user_instances=%d", max(need, 512))
		checks = append(checks, checkLimit("inotify instances", uint64(have), need, fix))
	}
	if have, ok := numberAfter(files[inotifyWatchesFile], ""); ok {
		const fix = "sudo sysctl fs.inotify.max_user_watches=524288"
		checks = append(checks, checkLimit("inotify watches", uint64(have), count*inotifyWatchesPerNode, fix))
	}
	return checks
}

func checkLimit(name string, have, need uint64, fix string) Check {
	if have < need {
		return Check{Name: name, Detail: fmt.Sprintf("the limit is %d, below %d", have, need), Fix: fix}
	}
	return Check{Name: name, OK: true, Detail: fmt.Sprintf("the limit is %d", have)}
}
