package clusters

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/support"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

var errNotCreated = errors.New("the provider has no cluster; call Create first")

// Provider is an e2e-framework cluster provider that needs no kind binary. It holds one cluster at a time.
type Provider struct {
	config  Config
	cluster *Cluster
}

var _ support.E2EClusterProviderWithImageLoader = (*Provider)(nil)

// NewProvider returns a provider whose cluster is made by Create.
func NewProvider(config Config) *Provider { return &Provider{config: config} }

// Cluster returns the provider's cluster, or nil if it has none.
func (p *Provider) Cluster() *Cluster { return p.cluster }

// SetDefaults changes nothing: a zero Config is complete.
func (p *Provider) SetDefaults() support.E2EClusterProvider { return p }

// WithName changes nothing. Every cluster gets a fresh name, so that an existing one is never adopted and then deleted.
func (p *Provider) WithName(string) support.E2EClusterProvider { return p }

// WithPath changes nothing: kind is linked in.
func (p *Provider) WithPath(string) support.E2EClusterProvider { return p }

// WithVersion sets the Kubernetes version.
func (p *Provider) WithVersion(version string) support.E2EClusterProvider {
	p.config.Kubernetes = version
	return p
}

// WithOpts applies options to the provider.
func (p *Provider) WithOpts(opts ...support.ClusterOpts) support.E2EClusterProvider {
	for _, opt := range opts {
		opt(p)
	}
	return p
}

// Create makes the cluster and returns the path of its kubeconfig.
func (p *Provider) Create(ctx context.Context, args ...string) (string, error) {
	if err := rejectArgs(args); err != nil {
		return "", err
	}
	return p.create(ctx, nil)
}

// CreateWithConfig is Create from a kind configuration file.
// The file's nodes and images win over Config's, and its name is not used.
func (p *Provider) CreateWithConfig(ctx context.Context, configFile string) (string, error) {
	if configFile == "" {
		return p.create(ctx, nil)
	}
	file, err := os.Open(configFile)
	if err != nil {
		return "", fmt.Errorf("reading the kind configuration: %w", err)
	}
	defer file.Close()
	var base v1alpha4.Cluster
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	if err := decoder.Decode(&base); err != nil {
		return "", fmt.Errorf("reading the kind configuration %s: %w", configFile, err)
	}
	return p.create(ctx, &base)
}

func (p *Provider) create(ctx context.Context, base *v1alpha4.Cluster) (_ string, err error) {
	if p.cluster != nil {
		return "", fmt.Errorf("the provider has made %s already; use one provider for each cluster", p.cluster.info.Name)
	}
	p.cluster, err = create(ctx, p.config, base)
	return p.GetKubeconfig(), err
}

func rejectArgs(args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("this provider runs no kind command, so it cannot take the arguments %q", args)
	}
	return nil
}

// WaitForControlPlane returns at once.
// Create has waited, and a failure here would leave e2e-framework unable to destroy the cluster.
func (p *Provider) WaitForControlPlane(context.Context, klient.Client) error { return p.usable(nil) }

func (p *Provider) usable(args []string) error {
	if p.cluster == nil {
		return errNotCreated
	}
	return rejectArgs(args)
}

// GetKubeconfig returns the path of the cluster's kubeconfig.
func (p *Provider) GetKubeconfig() string {
	if p.cluster == nil {
		return ""
	}
	return p.cluster.Kubeconfig()
}

// GenerateKubeconfig returns the path of the cluster's kubeconfig.
func (p *Provider) GenerateKubeconfig(args ...string) (string, error) {
	return p.GetKubeconfig(), p.usable(args)
}

// GetKubectlContext returns the name of the one context in that kubeconfig.
func (p *Provider) GetKubectlContext() string {
	if p.cluster == nil {
		return ""
	}
	return "kind-" + p.cluster.info.Name
}

// KubernetesRestConfig returns the cluster's client configuration.
func (p *Provider) KubernetesRestConfig() *rest.Config {
	if p.cluster == nil {
		return nil
	}
	return p.cluster.RESTConfig()
}

// LoadImage loads an image from the local engine.
func (p *Provider) LoadImage(ctx context.Context, image string, args ...string) error {
	if err := p.usable(args); err != nil {
		return err
	}
	return p.cluster.LoadImage(ctx, image)
}

// LoadImageArchive loads the images in a tar.
func (p *Provider) LoadImageArchive(ctx context.Context, archivePath string, args ...string) error {
	path, err := filepath.Abs(archivePath)
	if err != nil {
		return err
	}
	return p.LoadImage(ctx, path, args...)
}

// ExportLogs writes each node's /var/log, which has the pods' logs, and its journal if it keeps one, to dest/NODE.tar.
func (p *Provider) ExportLogs(ctx context.Context, dest string) error {
	if err := p.usable(nil); err != nil {
		return err
	}
	if err := os.MkdirAll(dest, 0o755); err != nil {
		return err
	}
	// tar exits 1 if a file grew as it was read.
	const script = `! command -v journalctl >/dev/null || journalctl --no-pager >/var/log/journal.log
tar -C /var/log -c . || [ $? = 1 ]`
	return p.cluster.eachNode(func(node string) error {
		logs, err := p.cluster.Exec(ctx, node, "bash", "-c", script)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dest, node+".tar"), []byte(logs), 0o644)
	})
}

// Destroy deletes the cluster, unless it was kept.
func (p *Provider) Destroy(context.Context) error {
	if p.cluster == nil {
		return nil
	}
	if err := p.cluster.Delete(); err != nil {
		return err
	}
	p.cluster = nil
	return nil
}
