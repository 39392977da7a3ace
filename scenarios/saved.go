package scenarios

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// Saved gives the leg as a run directory holds it: one scenario, with its values files in it and no credential.
func (l *Leg) Saved(secrets *redact.Secrets) ([]byte, error) {
	if l.written.root == nil {
		return nil, errNotLoaded
	}
	root := cloneNode(l.written.root)
	inline := func(node *yaml.Node, settings Settings) {
		if valueAt(node, "valuesFiles") != nil {
			take(node, "valuesFiles")
			setKey(node, "values", mergeNodes(layersNode(root, settings.files), valueAt(node, "values")))
		}
	}
	inline(root, l.Settings)
	inline(valueAt(root, "from"), l.From.Settings)
	inline(valueAt(root, "to"), l.To.Settings)
	if path := valueAt(root, "path"); path != nil {
		for i, hop := range path.Content[:min(len(path.Content), len(l.Path))] {
			inline(hop, l.Path[i].Settings)
		}
	}
	hideCredentials(root, secrets, l.Vars, false)
	return l.marshal(root, l.dir, "The leg that this run performed, for midflight replay. Credentials are masked, or come from the environment.")
}

// Replay is what a saved scenario needs to run again, perhaps on another machine.
type Replay struct {
	// From and To say where the charts are now.
	From, To string
	// Dir is where the scenario's relative paths start now. The default is where they did, or else the working directory.
	Dir       string
	NodeImage string
	// Set and Values supply the values that were masked. They can change no other.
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
	if saved := valueAt(root, dirKey); dir == "" && saved != nil && !strings.HasPrefix(saved.Value, builtinPrefix) && !isFolder(saved.Value) {
		note(fmt.Sprintf("%s is not on this machine, so relative paths start at the working directory; --dir names another", saved.Value))
		dir = "."
	}
	if dir != "" {
		if dir, err = filepath.Abs(dir); err != nil || !isFolder(dir) {
			return nil, fmt.Errorf("--dir: %s is not a folder", r.Dir)
		}
		setKey(root, dirKey, textNode(dir))
	}
	if err := r.fillMasks(root); err != nil {
		return nil, err
	}
	if err := errors.Join(refuseMasks(root), needEnvironment(root)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	leg, err := loadLeg(path, legs[0], Flags{From: r.From, To: r.To, NodeImage: r.NodeImage})
	if err != nil {
		return nil, err
	}
	leg.pin(versions)
	return leg, nil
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

// wholeNumber is what Helm's --set takes for one.
var wholeNumber = regexp.MustCompile(`^(0|-?[1-9]\d{0,14})$`)

// supplied returns each value of Values and Set by its key.
func (r Replay) supplied() (map[string]*yaml.Node, error) {
	nodes := map[string]*yaml.Node{}
	for _, file := range r.Values {
		layers, err := readValues(file)
		if err != nil {
			return nil, fmt.Errorf("--values: %w", err)
		}
		for _, layer := range layers {
			eachScalar(encode(reflect.ValueOf(layer.Values)), nil, func(node *yaml.Node, path []string) { nodes[setKeyOf(path)] = node })
		}
	}
	for _, set := range r.Set {
		parts := assignment.FindAllString(set, -1)
		if strings.Join(parts, ",") != set || set == "" {
			return nil, fmt.Errorf(`--set takes KEY=VALUE, with \, for a comma in a value`)
		}
		for _, part := range parts {
			key, text, _ := strings.Cut(part, "=")
			if nodes[key] = textNode(escaped.ReplaceAllString(text, "$1")); wholeNumber.MatchString(text) {
				nodes[key].Tag = "!!int"
			}
		}
	}
	return nodes, nil
}

// fillMasks puts each supplied value where its mask is, and so only in the releases that had it.
func (r Replay) fillMasks(root *yaml.Node) error {
	supplied, err := r.supplied()
	if err != nil {
		return err
	}
	unused := maps.Clone(supplied)
	for _, setting := range helmSettings(root) {
		given := supplied[setting.key]
		switch {
		case given == nil:
			continue
		case setting.text() != redact.Mask:
			// The values file of the first run may be given again, whole.
			if setting.plainText() != given.Value && !reference.MatchString(setting.text()) {
				continue
			}
		case setting.prefix == "":
			*setting.node = *literal(root, cloneNode(given))
		default:
			setting.replace(literal(root, textNode(strings.NewReplacer(`\`, `\\`, ",", `\,`, "{", `\{`).Replace(given.Value))).Value)
		}
		delete(unused, setting.key)
	}
	if len(unused) > 0 {
		return fmt.Errorf("the values would not be the same: --set and --values may only supply what was masked, and they change %s", strings.Join(slices.Sorted(maps.Keys(unused)), ", "))
	}
	return nil
}

func (l *Leg) pin(versions []string) {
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
	case isVersion && (ref.Charts != "" || missing != nil):
		return version
	case missing == nil && info.IsDir() && !exists(filepath.Join(within(ref.Dir, ref.Chart), "Chart.yaml")):
		return ref.Chart + "@" + version
	// One chart on disk, the candidate, an archive, or an OCI tag or digest.
	case missing == nil, ref.Chart == "N", strings.HasSuffix(last, ".tgz"), strings.HasSuffix(last, ".tar.gz"), strings.Contains(last, ":"):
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
