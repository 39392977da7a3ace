package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The defaults of a stream.
const (
	DefaultRate        = 50
	DefaultConnections = 8
	DefaultTimeout     = 10 * time.Second
	DefaultStallOver   = time.Second
	defaultHold        = 5 * time.Second
)

func newLeg(name, dir string) *Leg {
	return &Leg{
		Name: name, Gate: true, dir: dir, VersionsBy: "version", Rate: DefaultRate, OnBreach: StopOnBreach,
		From:    Stop{Chart: "N-1", dir: dir},
		To:      Stop{dir: dir},
		Helm:    Helm{Reuse: "reset"},
		Cluster: Cluster{Nodes: 1},
		Agents:  Agents{Patience: time.Minute},
		Checks:  Checks{MinExposed: 20, Window: time.Minute},
		State:   State{Within: 30 * time.Second},
		Timing: Timing{
			Baseline: 5 * time.Second, Settle: 5 * time.Second, Timeout: 5 * time.Minute, StuckAfter: 30 * time.Second,
		},
	}
}

// complete fills in what the file left out, reads the files that it names, and checks the whole.
func (l *Leg) complete() error {
	l.completeComponents()
	l.completeCommands()
	l.expandTargets()
	l.completePath()
	l.completeNodes()
	l.completeCluster()
	if err := l.checkBodies(); err != nil {
		return err
	}
	for i := range l.Streams {
		if err := l.completeStream(&l.Streams[i], fmt.Sprintf("streams[%d]", i)); err != nil {
			return err
		}
	}
	if err := l.completeProbes(); err != nil {
		return err
	}
	l.completeSoak()
	l.completeRamps()
	for prefix, settings := range l.settingsOfAll() {
		for i, path := range settings.ValuesFiles {
			layer, err := readValues(within(l.dir, path), l.Helm.Major())
			if err != nil {
				return l.Errorf(fmt.Sprintf("%svaluesFiles[%d]", prefix, i), "%w", err)
			}
			settings.files = append(settings.files, layer)
		}
	}
	return l.validate()
}

// allSettings yields each Settings with the prefix of its path.
func (l *Leg) allSettings() func(func(string, *Settings) bool) {
	return func(yield func(string, *Settings) bool) {
		more := yield("", &l.Settings) && yield("from.", &l.From.Settings) && yield("to.", &l.To.Settings)
		for i := 0; more && i < len(l.Path); i++ {
			more = yield(fmt.Sprintf("path[%d].", i), &l.Path[i].Settings)
		}
	}
}

// settingsOfAll is allSettings for the other components too.
func (l *Leg) settingsOfAll() func(func(string, *Settings) bool) {
	return func(yield func(string, *Settings) bool) {
		more := true
		l.allSettings()(func(prefix string, settings *Settings) bool {
			more = yield(prefix, settings)
			return more
		})
		for _, i := range l.Others() {
			own, prefix := &l.Components[i], fmt.Sprintf("components[%d].", i)
			more = more && yield(prefix, &own.Settings) && yield(prefix+"from.", &own.From.Settings) &&
				yield(prefix+"to.", &own.To.Settings)
		}
	}
}

// targetGroups holds the different targets that would share each name.
type targetGroups map[string]map[Target]bool

func (g targetGroups) add(name string, target Target) {
	if g[name] == nil {
		g[name] = map[Target]bool{}
	}
	g[name][target] = true
}

func (l *Leg) expandTargets() {
	byService, byText := targetGroups{}, targetGroups{}
	for _, target := range l.Targets {
		byService.add(target.Service, target)
	}
	for i, target := range l.Targets {
		byText.add(target.String(), target)
		name := target.Service
		if len(byService[name]) > 1 {
			name = strings.TrimSuffix(target.String(), "/")
		}
		// A name must show neither a query nor anything from the environment.
		holds := func(secret string) bool { return strings.Contains(name, secret) }
		if name != target.Service && slices.ContainsFunc(l.fromEnv, holds) {
			name = fmt.Sprintf("%s#%d", target.Service, i+1)
		} else if len(byText[target.String()]) > 1 {
			name = fmt.Sprintf("%s#%d", name, i+1)
		}
		for _, stream := range []Stream{{Name: name + "/keep-alive"}, {Name: name + "/fresh", Fresh: true}} {
			stream.Target = target
			l.source.lines[fmt.Sprintf("streams[%d]", len(l.Streams))] = l.source.lines[fmt.Sprintf("targets[%d]", i)]
			l.Streams = append(l.Streams, stream)
		}
	}
	l.Targets = nil
}

// checkBodies goes by the sizes of the files, since many streams can name one large file and each would get a copy.
func (l *Leg) checkBodies() error {
	var total int64
	add := func(s Stream, path string) error {
		total += int64(len(s.Body))
		// A file that is missing or too large is reported when it is read.
		if info, err := os.Stat(within(l.dir, s.BodyFile)); err == nil && info.Size() <= largestFile {
			total += info.Size()
		}
		if total > LargestBodies {
			return l.Errorf(path, "the leg's bodies are over the limit of %d MiB between them", LargestBodies>>20)
		}
		return nil
	}
	for i, stream := range l.Streams {
		if err := add(stream, fmt.Sprintf("streams[%d]", i)); err != nil {
			return err
		}
	}
	for i, probe := range l.Probes {
		if err := add(probe.Stream, fmt.Sprintf("probes[%d]", i)); err != nil {
			return err
		}
	}
	return nil
}

// within resolves a path against a folder. It does not clean it, because ARCHIVE//FOLDER needs both slashes.
func within(dir, path string) string {
	if path == "" || filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	return dir + string(filepath.Separator) + strings.TrimPrefix(path, "./")
}

// imagePath resolves an image that is a file, and leaves a reference to one in the engine as it is.
func imagePath(dir, image string) string {
	info, err := os.Stat(within(dir, image))
	if (err == nil && !info.IsDir()) || strings.HasSuffix(image, ".tar") {
		return within(dir, image)
	}
	return image
}
