package clusters

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	// Kubeconfigs may name these providers, which kubectl and Helm have too.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// readKubeconfig merges a list of files as kubectl does those of $KUBECONFIG, and keeps one context alone:
// the one that is named, or else the current one.
func readKubeconfig(files, context string) (*api.Config, error) {
	paths := filepath.SplitList(files)
	isThere := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if !slices.ContainsFunc(paths, isThere) {
		return nil, fmt.Errorf("%s: no such file", files)
	}
	config, err := (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load()
	if err != nil {
		return nil, err
	}
	config.CurrentContext = cmp.Or(context, config.CurrentContext)
	if config.CurrentContext == "" {
		return nil, errors.New("it has no current-context; name one with --context")
	}
	return config, api.MinifyConfig(config)
}

// WriteKubeconfig writes a kubeconfig that reaches only this cluster. A namespace, if one is given, is its default.
func (c *Cluster) WriteKubeconfig(path, namespace string) error {
	config, err := readKubeconfig(c.kubeconfig, c.context)
	if err != nil {
		return err
	}
	current := config.Contexts[config.CurrentContext]
	current.Namespace = cmp.Or(namespace, current.Namespace)
	return clientcmd.WriteToFile(*config, path)
}
