package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// ConfigChange is a Secret or ConfigMap in which keys that existed got new values.
type ConfigChange struct {
	At   time.Duration
	Name string // Kind/name
	Keys []string

	namespace string
}

// addConfig compares with the last content seen, so a Secret that was deleted and remade counts as changed.
func (t *Timeline) addConfig(at time.Duration, config *results.Config, latest map[string]*results.Config) {
	key := config.Namespace + "/" + config.Name
	before := latest[key]
	latest[key] = config
	if before == nil || len(t.Rolls) == 0 {
		return
	}
	change := ConfigChange{At: at, Name: config.Name, namespace: config.Namespace}
	for name, hash := range config.Hashes {
		if old, had := before.Hashes[name]; had && old != hash {
			change.Keys = append(change.Keys, name)
		}
	}
	if len(change.Keys) > 0 {
		slices.Sort(change.Keys)
		t.Changes = append(t.Changes, change)
	}
}

// IsSecret reports whether it was a Secret that changed.
func (c *ConfigChange) IsSecret() bool { return strings.HasPrefix(c.Name, "Secret/") }

// ReadBy reports whether a pod read any of the changed keys when it started.
func (c *ConfigChange) ReadBy(pod *PodLife) bool { return c.touches(pod.Namespace, pod.Reads) }

// MountedBy reports whether a pod mounts any of the changed keys.
func (c *ConfigChange) MountedBy(pod *PodLife) bool { return c.touches(pod.Namespace, pod.Mounts) }

func (c *ConfigChange) touches(namespace string, uses []string) bool {
	return namespace == c.namespace && slices.ContainsFunc(uses, func(use string) bool {
		key, isKey := strings.CutPrefix(use, c.Name+"/")
		return use == c.Name || (isKey && slices.Contains(c.Keys, key))
	})
}
