package apply

import (
	"context"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Tuned copies a configuration, and sends the API server's warnings to warn, not to klog.
func Tuned(config *rest.Config, warn func(string)) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandler, config.WarningHandlerWithContext = warningFunc(warn), nil
	if config.QPS == 0 {
		// The default of 5 a second would stretch an upgrade beyond what Helm itself takes.
		config.QPS, config.Burst = 100, 300
	}
	return config
}

type warningFunc func(string)

func (warn warningFunc) HandleWarningHeader(_ int, _, text string) {
	warn("the API server warns: " + text)
}

// BoundTo copies a configuration so that its requests end with ctx, even those of
// Helm and discovery, which take no context.
func BoundTo(ctx context.Context, config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundTransport{ctx, next} })
	return config
}

type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	detach := context.AfterFunc(t.ctx, cancel)
	done := func() { detach(); cancel() }
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		done()
		return nil, err
	}
	response.Body = notifyingBody{response.Body, done}
	return response, nil
}

type notifyingBody struct {
	io.ReadCloser
	closed func()
}

func (b notifyingBody) Close() error {
	defer b.closed()
	return b.ReadCloser.Close()
}

// Connection gives Helm a cluster without reading the environment, a kubeconfig or a disk cache.
type Connection struct {
	config    *rest.Config
	namespace string
	Discovery discovery.CachedDiscoveryInterface
	Mapper    meta.RESTMapper
}

// Connect returns a connection whose requests end with ctx.
func Connect(ctx context.Context, config *rest.Config, namespace string) (*Connection, error) {
	config = BoundTo(ctx, config)
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(client)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	return &Connection{config, namespace, cached, mapper}, nil
}

// ToRESTConfig is part of Helm's RESTClientGetter.
func (c *Connection) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

// ToDiscoveryClient is part of Helm's RESTClientGetter.
func (c *Connection) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.Discovery, nil
}

// ToRESTMapper is part of Helm's RESTClientGetter.
func (c *Connection) ToRESTMapper() (meta.RESTMapper, error) { return c.Mapper, nil }

// ToRawKubeConfigLoader is asked only for the namespace.
func (c *Connection) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}}
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), overrides)
}
