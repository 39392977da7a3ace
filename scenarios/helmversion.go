package scenarios

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

// HelmVariable names the environment variable that chooses the Helm where no flag and no scenario does.
const HelmVariable = "MIDFLIGHT_HELM"

// chooseHelm leaves the leg with 3, 4 or the absolute path of a program that is one of them.
func (l *Leg) chooseHelm() (err error) {
	h := &l.Helm
	isDefault := h.Version == ""
	if isDefault {
		h.Version, h.choice, err = defaultHelm()
	}
	if err == nil && !slices.Contains(helmMajors, h.Version) {
		h.Version, h.binaryVersion, err = findHelm(h.Version)
	}
	if err != nil {
		return l.Errorf("helm.version", "%w; --helm (helm.version) takes 3, 4 or the path of a helm program", err)
	}
	if isDefault {
		// The leg is then the same on a machine with another Helm.
		put(l.written.root, "helm.version", textNode(h.Version))
	}
	return nil
}

func defaultHelm() (version, choice string, _ error) {
	if named := os.Getenv(HelmVariable); named != "" {
		return named, "", nil
	}
	const advice = "; --helm 3 or --helm 4 chooses"
	program, _ := exec.LookPath("helm") // Any error means that there is none to run.
	if program == "" {
		return "4", "using Helm 4, since there is no helm on the PATH" + advice, nil
	}
	program, version, err := findHelm(program)
	major := fmt.Sprint(majorOf(version))
	return major, fmt.Sprintf("using Helm %s, since %s is %s", major, program, version) + advice, err
}

var (
	helm3Or4 = regexp.MustCompile(`(?m)^v?([34]\.\d+[-.\w]*)`)
	// helmVersions holds what each program has said, since a scenario may have many legs.
	helmVersions sync.Map
)

// findHelm returns a program's absolute path, and the version that it gives.
func findHelm(program string) (path, version string, err error) {
	path, err = exec.LookPath(program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", "", fmt.Errorf("%q is no program that can be run", program)
	}
	if known, isKnown := helmVersions.Load(path); isKnown {
		return path, known.(string), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, path, "version", "--short")
	command.WaitDelay = time.Second
	said, err := command.Output()
	if err != nil {
		return "", "", fmt.Errorf("%s does not give its version: %w", path, err)
	}
	match := helm3Or4.FindSubmatch(said)
	if match == nil {
		return "", "", fmt.Errorf("%s is neither Helm 3 nor Helm 4: its version is %.40q", path, said)
	}
	helmVersions.Store(path, string(match[1]))
	return path, string(match[1]), nil
}
