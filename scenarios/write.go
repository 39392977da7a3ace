package scenarios

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/midflight-dev/midflight/internal/download"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/redact"
)

// written is a leg as YAML, with its options, its cell of the matrix and the flags folded in.
// Its variables are still references, so it holds nothing from the environment.
type written struct {
	root *yaml.Node
	// builtin is set if the leg's paths start at a shipped scenario, whose folder differs between machines.
	builtin string
	// flagFiles are what --values gave.
	flagFiles []Layer
	source    sourceFile
}

// fold writes into the leg's YAML what apply did to the leg.
func (f Flags) fold(leg *Leg) error {
	root := leg.written.root
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	if valueAt(root, "name") == nil {
		root.Content = append([]*yaml.Node{textNode("name"), textNode(leg.Scenario)}, cloneWithout(root, "name").Content...)
	}
	for _, assignment := range f.Vars {
		name, _, _ := strings.Cut(assignment, "=")
		vars := map[string]string{name: ""}
		if err := (Flags{Vars: []string{assignment}}).setVars(vars); err != nil {
			return err
		}
		setKey(valueAt(root, "vars"), name, textNode(vars[name]))
	}
	for _, stop := range [][2]string{{"from", f.From}, {"to", f.To}} {
		if key, chart := stop[0], stop[1]; chart != "" {
			put(root, key+".chart", textNode(leg.written.rebase(leg.dir, cwd, chart)))
		}
	}
	foldSetting(root, "release", f.Release)
	foldSetting(root, "namespace", f.Namespace)
	foldSetting(root, "cluster.nodeImage", f.NodeImage)
	foldSetting(root, "cluster.kubernetes", f.Kubernetes)
	foldSetting(root, "cluster.nodes", f.Nodes)
	foldSetting(root, "agents.count", f.Agents)
	foldSetting(root, "agents.image", f.AgentImage)
	foldSetting(root, "via", f.Via)
	foldSetting(root, "checks.gate", f.Gate)
	foldSetting(root, "checks.allowNoOp", f.AllowNoOp)
	foldSetting(root, "timing.soak", f.Soak)
	foldSetting(root, "timing.timeout", f.Timeout)
	foldSetting(root, "checks.maxSlowdown", f.MaxSlowdown)
	foldSetting(root, "profile", f.Profile)
	foldSetting(root, "onBreach", f.OnBreach)
	foldSetting(root, "rate", f.Rate)
	extend(root, "targets", textNodes(f.Targets)...)
	extend(root, "faults", textNodes(f.Faults)...)
	if path := valueAt(root, "path"); f.Rollback {
		if path == nil || len(items(path)) == 0 {
			extend(root, "path", textNode(doUpgrade))
		}
		extend(root, "path", textNode(doRollback), textNode(doUpgrade))
	}
	if f.PlatformHeader != "" {
		extend(root, "attribution", put(mappingNode(), "header", textNode(f.PlatformHeader)))
	}
	for _, image := range f.Images {
		if imagePath(cwd, image) != image {
			image = leg.written.rebase(leg.dir, cwd, image)
		}
		extend(root, "images", textNode(image))
	}
	f.foldValues(leg, cwd)
	return nil
}

// foldValues adds an entry to overrides for each --values, and one for --set, which keeps their order.
func (f Flags) foldValues(leg *Leg, cwd string) {
	root := leg.written.root
	entries := overrideEntries(valueAt(root, overridesKey))
	for _, layer := range leg.written.flagFiles {
		key, node := "valuesFiles", listNode(textNode(leg.written.rebase(leg.dir, cwd, layer.file)))
		if !canReadAgain(layer.file) && !download.IsHTTP(layer.file) {
			key, node = "values", valueNode(layer.Values, &yaml.Node{})
		}
		entries = append(entries, put(mappingNode(), key, literal(root, node)))
	}
	if node := f.assignmentsNode(root, cwd); node != nil {
		entries = append(entries, node)
	}
	if len(entries) > 0 {
		setKey(root, overridesKey, listNode(entries...))
	}
}

// canReadAgain is false for a pipe, and for a name such as /dev/stdin that means something else to each process.
func canReadAgain(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && !strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/proc/")
}

// literal keeps text from outside a scenario from being read as references once it is in one.
func literal(root, node *yaml.Node) *yaml.Node {
	eachScalar(node, nil, func(scalar *yaml.Node, _ []string) {
		if reference.MatchString(scalar.Value) {
			scalar.Value = strings.ReplaceAll(scalar.Value, "${{", "${{ dollar-sign }}{{")
			put(root, "vars.dollar-sign", textNode("$"))
		}
	})
	return node
}

func foldSetting[T comparable](root *yaml.Node, path string, flag T) {
	var unset T
	if flag != unset {
		put(root, path, scalarNode(flag))
	}
}

// rebase turns a flag's PATH or PATH@VERSION into one that starts at dir. What names no file stays as it is.
func (w written) rebase(dir, cwd, ref string) string {
	path, version := ref, ""
	if !exists(within(cwd, path)) {
		path, version = cutVersion(ref)
	}
	if path == "" || !exists(within(cwd, path)) {
		return ref
	}
	path = filepath.Clean(within(cwd, path))
	if w.builtin == "" {
		path = relativeTo(dir, path)
	}
	return strings.TrimSuffix(path+"@"+version, "@")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// relativeTo gives the way from one absolute path to another, unless they share nothing but the root.
func relativeTo(dir, path string) string {
	// The system takes .. from where a link leads.
	realDir, errDir := filepath.EvalSymlinks(dir)
	realParent, errParent := filepath.EvalSymlinks(filepath.Dir(path))
	relative, err := filepath.Rel(dir, path)
	if err == nil && filepath.IsLocal(relative) {
		return strings.TrimSuffix("./"+filepath.ToSlash(relative), "/.")
	}
	top := func(path string) string { return strings.SplitN(filepath.ToSlash(path)+"/", "/", 3)[1] }
	if errors.Join(err, errDir, errParent) != nil || realDir != dir || top(dir) != top(realParent) {
		return path
	}
	return filepath.ToSlash(relative)
}

// WithPath returns the leg with another path, and with no faults but that path's.
func (l *Leg) WithPath(path []Hop) (*Leg, error) {
	if l.written.root == nil {
		return nil, errNotLoaded
	}
	root := cloneWithout(l.written.root, "path", "faults")
	setKey(root, "path", encode(reflect.ValueOf(path)))
	setKey(root, dirKey, textNode(l.dir))
	if l.Cluster.Nodes > 1 {
		put(root, "cluster.nodes", scalarNode(l.Cluster.Nodes))
	}
	leg, err := loadLeg(l.source.file, legNode{name: l.Name, root: root}, Flags{NoLoad: l.noLoad})
	if err != nil {
		return nil, err
	}
	leg.written.builtin, leg.written.source, leg.surprises = l.written.builtin, l.written.source, l.surprises
	return leg, nil
}

var errNotLoaded = errors.New("the leg did not come from Load")

// WriteFile writes the leg as a scenario of its own, under a comment. It never replaces a file.
// Text from a flag that could be a credential becomes a reference to the environment, and it returns those variables.
func (l *Leg) WriteFile(path, comment string) (variables []string, err error) {
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if l.written.root == nil {
		return nil, errNotLoaded
	}
	root := cloneNode(l.written.root)
	variables = moveFlagsToEnvironment(root, &redact.Secrets{})
	text, err := l.marshal(root, relativeTo(folder, l.dir), comment)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(text)
	return variables, errors.Join(err, file.Close())
}

func (l *Leg) marshal(root *yaml.Node, dir, comment string) ([]byte, error) {
	if l.written.builtin != "" {
		dir = l.written.builtin
	}
	if dir != "." {
		root.Content = append([]*yaml.Node{textNode(dirKey), textNode(dir)}, root.Content...)
	}
	if l.Name != "" {
		setKey(root, legsKey, listNode(put(mappingNode(), "name", textNode(l.Name))))
	}
	root.Style = 0
	eachScalar(root, nil, func(node *yaml.Node, _ []string) {
		// Inside braces, an empty scalar would be written as an empty string.
		if isNull(node) {
			node.Value = "null"
		}
	})
	var text bytes.Buffer
	for line := range strings.Lines(comment) {
		fmt.Fprintln(&text, "#", strings.TrimSpace(line))
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}
