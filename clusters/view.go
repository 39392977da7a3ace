package clusters

import (
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// View is a client for a user who, unlike Attach's, may have no right to list nodes.
type View struct {
	Client kubernetes.Interface
	// Namespace is that of the current context, if it has one.
	Namespace string
}

// OpenView reads the named files alone: never the user's default kubeconfig, nor a pod's service account.
// It sends nothing.
func OpenView(kubeconfig, context string) (view View, err error) {
	file, err := readKubeconfig(kubeconfig, context)
	if err != nil {
		return view, err
	}
	loader := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		return view, err
	}
	if current := file.Contexts[file.CurrentContext]; current != nil {
		view.Namespace = current.Namespace
	}
	config.Timeout, config.QPS, config.Burst = 30*time.Second, 50, 100
	view.Client, err = kubernetes.NewForConfig(config)
	return view, err
}
