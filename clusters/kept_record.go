package clusters

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/midflight-dev/midflight/internal/kube/sweep"
	"github.com/midflight-dev/midflight/results"
)

// keptRecord is what one command leaves for the next about a kept cluster.
type keptRecord struct {
	Shape  shape           `json:"shape"`
	Engine engine          `json:"engine"`
	Info   results.Cluster `json:"info"`
	// Started is when the nodes started. One that has started again has lost its routes and its registry mirror.
	Started string `json:"started"`
	// Objects and Images are those of the cluster when it was new. Images gives a digest for each name.
	Objects sweep.Inventory   `json:"objects"`
	Images  map[string]string `json:"images"`
	// Dirty says why the cluster must be replaced, if it must.
	Dirty string `json:"dirty,omitempty"`
}

// shape is a Config with its defaults filled in, so that a replacement is like the cluster before it.
type shape struct {
	Nodes     int           `json:"nodes"`
	NodeImage string        `json:"nodeImage"`
	DNSDomain string        `json:"dnsDomain"`
	RouteLag  time.Duration `json:"routeLagNs"`
	// Kubernetes is empty unless it was asked for.
	Kubernetes string `json:"kubernetes"`
}

func shapeOf(c Config) shape {
	return shape{
		Nodes: max(c.Nodes, 1), NodeImage: c.image(), DNSDomain: cmp.Or(c.DNSDomain, "cluster.local"),
		RouteLag: c.RouteLag, Kubernetes: c.Kubernetes,
	}
}

func (s shape) config() Config {
	return Config{
		Nodes: s.Nodes, Kubernetes: s.Kubernetes, NodeImage: s.NodeImage, DNSDomain: s.DNSDomain, RouteLag: s.RouteLag,
	}
}

// differenceFrom is empty if the cluster will do. It may have more nodes, and any image or version that is not named.
func (r keptRecord) differenceFrom(config Config) string {
	has, wanted, version := r.Shape, shapeOf(config), withoutSuffix(r.Info.Kubernetes)
	switch {
	case has.Nodes < wanted.Nodes:
		return fmt.Sprintf("%d of the %d nodes that are asked for", has.Nodes, wanted.Nodes)
	case config.NodeImage != "" && has.NodeImage != wanted.NodeImage:
		return fmt.Sprintf("the node image %s, not %s", has.NodeImage, wanted.NodeImage)
	case config.Kubernetes != "" && version != config.version():
		return fmt.Sprintf("Kubernetes %s, not %s", version, config.version())
	case has.DNSDomain != wanted.DNSDomain:
		return fmt.Sprintf("the DNS domain %s, not %s", has.DNSDomain, wanted.DNSDomain)
	case has.RouteLag != wanted.RouteLag:
		return fmt.Sprintf("a route lag of %s, not %s", has.RouteLag, wanted.RouteLag)
	}
	return ""
}

// keptHome is the folder of a kept cluster's record and kubeconfig.
type keptHome string

const recordFile = "cluster.json"

func keptRoot() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "midflight", "clusters"), err
}

func homeOf(name string) (keptHome, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("%q cannot name a cluster; use lower-case letters, digits and dashes", name)
	}
	root, err := keptRoot()
	if err != nil {
		return "", err
	}
	return keptHome(filepath.Join(root, name)), os.MkdirAll(root, 0o700)
}

func keptNames() (names []string, _ error) {
	root, err := keptRoot()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(root)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(root, entry.Name(), recordFile)); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (h keptHome) name() string       { return filepath.Base(string(h)) }
func (h keptHome) kubeconfig() string { return filepath.Join(string(h), "kubeconfig") }

// lockFile is beside the folder, because those who wait on it must still have the same file once the folder is gone.
func (h keptHome) lockFile() string { return string(h) + ".lock" }

func (h keptHome) read() (record keptRecord, _ error) {
	path := filepath.Join(string(h), recordFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return record, err
	}
	if err := json.Unmarshal(text, &record); err != nil {
		return record, fmt.Errorf("%s is damaged; delete its folder and the cluster's containers: %w", path, err)
	}
	return record, nil
}

// write renames the record into place, since it is read without the lock.
func (h keptHome) write(record keptRecord) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	path := filepath.Join(string(h), recordFile)
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (h keptHome) adopt(kubeconfig string, record keptRecord) error {
	text, err := os.ReadFile(kubeconfig)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(string(h), 0o700), os.WriteFile(h.kubeconfig(), text, 0o600)); err != nil {
		return err
	}
	return h.write(record)
}
