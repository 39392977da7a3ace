// Package podexec runs a command in a container, through the API server.
package podexec

import (
	"context"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
)

// Cluster is what is needed of one.
type Cluster interface {
	Client() kubernetes.Interface
	RESTConfig() *rest.Config
}

// Command is one to run. Stdin may be nil.
type Command struct {
	Pod            *corev1.Pod
	Container      string
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run returns when the command or ctx has ended. It tries a WebSocket and then SPDY, since a proxy may pass only one.
func (c Command) Run(ctx context.Context, cluster Cluster) error {
	options := &corev1.PodExecOptions{
		Container: c.Container, Command: c.Args, Stdin: c.Stdin != nil, Stdout: true, Stderr: true,
	}
	address := cluster.Client().CoreV1().RESTClient().Post().Namespace(c.Pod.Namespace).Resource("pods").Name(c.Pod.Name).
		SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	socket, err := remotecommand.NewWebSocketExecutor(cluster.RESTConfig(), http.MethodGet, address.String())
	if err != nil {
		return err
	}
	spdy, err := remotecommand.NewSPDYExecutor(cluster.RESTConfig(), http.MethodPost, address)
	if err != nil {
		return err
	}
	either, err := remotecommand.NewFallbackExecutor(socket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}
	return either.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr})
}
