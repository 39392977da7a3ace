package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// Saved gives the leg as a run directory holds it: one scenario, with no text that could be a credential.
func (l *Leg) Saved(secrets *redact.Secrets) ([]byte, error) {
	if l.written.root == nil {
		return nil, errNotLoaded
	}
	root := cloneNode(l.written.root)
	l.leaveInSource(root, secrets)
	maskFlagValues(root)
	moveFlagsToEnvironment(root, secrets)
	return l.marshal(root, l.dir, "The leg that this run performed, for midflight replay.\n"+
		"Text that could be a credential is left in its source, masked, or taken from the environment.")
}

// Replay is what a saved scenario needs to run again, perhaps on another machine.
type Replay struct {
	// From and To say where the charts are now.
	From, To string
	// Dir is where the scenario's relative paths start now. The default is where they did, or else the working directory.
	Dir string
	// Scenario is where the scenario file is now. The default is its old place within Dir.
	Scenario  string
	NodeImage string
	// Helm stands in for the saved helm.version, such as where the program is now.
	Helm string
	// Set and Values supply the values that were masked, and values files that have moved. They can change no value.
	Set, Values []string
}

// Load reads what Saved wrote. Versions are those of the run's stops, to which it pins N-1, latest and their like.
func (r Replay) Load(path string, versions []string, note func(string)) (*Leg, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	legs, err := legOverlays(text, Flags{})
	if err != nil {
		return nil, inFile(path, err)
	}
	if len(legs) != 1 {
		return nil, fmt.Errorf("%s has %d legs, and a run has one", path, len(legs))
	}
	root, dir := legs[0].root, r.Dir
	saved := valueAt(root, dirKey)
	if dir == "" && saved != nil && !strings.HasPrefix(saved.Value, builtinPrefix) && !isFolder(saved.Value) {
		note(fmt.Sprintf("%s is not on this machine, so relative paths start at the working directory; --dir names another",
			saved.Value))
		dir = "."
	}
	if dir != "" {
		dir, err = filepath.Abs(dir)
		if err != nil || !isFolder(dir) {
			return nil, fmt.Errorf("--dir: %s is not a folder", r.Dir)
		}
		setKey(root, dirKey, textNode(dir))
	}
	forgetLines(root)
	dir, _, err = startOfPaths(path, valueAt(root, dirKey))
	if err != nil {
		return nil, inFile(path, err)
	}
	source, err := r.readFromSource(legs[0], dir)
	if err != nil {
		return nil, err
	}
	r.Values = replaceMissingFiles(root, dir, r.Values)
	unused, err := r.fillMasks(root)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(refuseMasks(root), needEnvironment(root)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// The lines that are left are the source's.
	flags := Flags{From: r.From, To: r.To, NodeImage: r.NodeImage, Helm: Helm{Version: r.Helm}}
	leg, err := loadLeg(cmp.Or(source.File, path), legs[0], flags)
	if err != nil {
		return nil, err
	}
	leg.written.source = source
	leg.pin(versions)
	return leg, leg.alreadyHas(unused)
}

// needEnvironment names every variable that is not set, where loading would stop at the first.
func needEnvironment(root *yaml.Node) error {
	var unset []string
	eachScalar(root, nil, func(node *yaml.Node, _ []string) {
		for _, match := range reference.FindAllStringSubmatch(node.Value, -1) {
			name, isEnv := strings.CutPrefix(match[1], "env.")
			if _, set := os.LookupEnv(name); isEnv && !set && !slices.Contains(unset, name) {
				unset = append(unset, name)
			}
		}
	})
	if len(unset) == 0 {
		return nil
	}
	return fmt.Errorf("these environment variables must be set: %s", strings.Join(unset, ", "))
}

// pin gives the leg the stops that a run had.
func (l *Leg) pin(versions []string) {
	l.restartsAfter = l.restartsAfter && len(versions) != len(l.Path)+1
	charts := map[string]*string{"from.chart": &l.From.Chart, "to.chart": &l.To.Chart}
	for i := range l.Path {
		charts[fmt.Sprintf("path[%d].chart", i)] = &l.Path[i].Chart
	}
	for i, ref := range l.Refs() {
		if i < len(versions) {
			*charts[ref.Path] = pinned(ref, versions[i])
		}
	}
}

var movingVersion = regexp.MustCompile(`^(latest|N-\d+)$`)

// pinned makes a reference that could give several versions give one.
func pinned(ref Ref, version string) string {
	_, notConstraint := semver.NewConstraint(ref.Chart)
	isVersion := notConstraint == nil || movingVersion.MatchString(ref.Chart)
	info, missing := os.Stat(within(ref.Dir, ref.Chart))
	source, _ := cutVersion(ref.Chart)
	address, _, _ := strings.Cut(source, "?")
	last := address[strings.LastIndex(address, "/")+1:]
	switch {
	case ref.Chart == "" || strings.HasPrefix(ref.Chart, "git:"):
		return ref.Chart
	case isVersion && (ref.Charts != "" || missing != nil):
		return version
	case missing == nil && info.IsDir() && !exists(filepath.Join(within(ref.Dir, ref.Chart), "Chart.yaml")):
		return ref.Chart + "@" + version
	// One chart on disk, the candidate, an archive, or an OCI tag or digest.
	case missing == nil, ref.Chart == "N", strings.HasSuffix(last, ".tgz"), strings.HasSuffix(last, ".tar.gz"),
		strings.Contains(last, ":"):
		return ref.Chart
	}
	return source + "@" + version
}

// cutVersion splits SOURCE@VERSION. An @ that belongs to credentials, a path or a digest splits nothing.
func cutVersion(ref string) (source, version string) {
	at := strings.LastIndex(ref, "@")
	if at <= 0 || strings.ContainsAny(ref[at:], "/:") {
		return ref, ""
	}
	return ref[:at], ref[at+1:]
}
