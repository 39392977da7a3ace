package load

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/ingress"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

// controllerErrors are the answers that Traefik gives in a pod's place.
var controllerErrors = []traffic.Rule{
	controllerError(http.StatusBadGateway, "Bad Gateway", "bad_gateway"),
	controllerError(http.StatusServiceUnavailable, "no available server", "no_available_server"),
	controllerError(http.StatusGatewayTimeout, "Gateway Timeout", "gateway_timeout"),
}

func controllerError(status int, body, reason string) traffic.Rule {
	pattern := regexp.MustCompile(`\A` + body + `\s*\z`)
	return traffic.Rule{Status: []int{status}, Body: pattern, Component: results.ViaIngress, Reason: reason}
}

// PrepareIngress comes before the install, which may need Gateway API's CRDs. It does nothing for load to a Service.
func (d *Driver) PrepareIngress(ctx context.Context) (err error) {
	d.ingress, err = d.Plan.Ingress()
	if d.ingress == nil {
		return err
	}
	image := d.controllerImage()
	// The nodes pull an image that the engine lacks.
	if _, err := clusters.InspectImage(ctx, image); err == nil {
		d.Recording.Say("loading the ingress controller's image")
		if err := d.Cluster.LoadImage(ctx, image); err != nil {
			return err
		}
	}
	crds, err := d.ingress.CRDs()
	if err != nil {
		return err
	}
	return d.apply(ctx, crds)
}

func (d *Driver) controllerImage() string {
	return cmp.Or(d.Plan.Leg.Cluster.IngressImage, os.Getenv("MIDFLIGHT_INGRESS_IMAGE"), ingress.DefaultImage)
}

func (d *Driver) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(ctx, d.Plan.Leg.Timing.Timeout)
	defer cancel()
	client, err := apply.NewObjects(d.Cluster.RESTConfig(), d.Plan.Namespace)
	if err != nil {
		return err
	}
	return client.Apply(ctx, objects)
}

// controllerSidecar returns nil if the load goes through no ingress.
func (d *Driver) controllerSidecar() *agentjob.Sidecar {
	if d.ingress == nil {
		return nil
	}
	return &agentjob.Sidecar{
		Name: "ingress", Image: d.controllerImage(), Args: d.ingress.Args(d.Plan.Leg.Cluster.RouteLag),
		Account: "midflight-ingress-" + d.Plan.Record.ID,
	}
}

// installController makes what the sidecar needs, and says what stands in for production's own.
func (d *Driver) installController(ctx context.Context, sidecar *agentjob.Sidecar) error {
	objects, err := d.ingress.Objects(sidecar.Account, d.Plan.AgentNamespace())
	if err != nil {
		return err
	}
	d.Sweep(func(ctx context.Context) error {
		err := d.Cluster.Client().RbacV1().ClusterRoleBindings().Delete(ctx, sidecar.Account, metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	d.Recording.NotTested("your ingress controller", sidecar.Image+" stood in, and ignores other controllers' annotations")
	for _, gateway := range d.ingress.StandInGateways() {
		d.Recording.NotTested(d.Plan.NameOf("Gateway", gateway.Namespace, gateway.Name),
			"no release has it, so one that admits any route over plain HTTP stood in")
	}
	return d.apply(ctx, objects)
}

// routedRequests returns the streams as they go to the controller, and records their routes.
func (d *Driver) routedRequests() (requests []traffic.Stream) {
	var recorded []results.Access
	for i, stream := range d.Plan.Streams {
		route := d.ingress.Routes[i]
		requests = append(requests, through(route, stream.Request))
		access := results.Access{
			Service: d.Plan.ServiceOf(stream.Target), Via: results.ViaIngress,
			Address: d.Plan.NameOf(route.Kind, route.Namespace, route.Name), RouteLag: d.Plan.Leg.Cluster.RouteLag,
		}
		if !slices.Contains(recorded, access) {
			recorded = append(recorded, access)
			d.Recording.Event(results.Event{Access: &access})
		}
	}
	return requests
}

// through trusts any certificate unless the stream has TLS settings, since a test cluster issues none that is real.
func through(route ingress.Route, request traffic.Stream) traffic.Stream {
	scheme, settings := "http", request.TLS
	request.TLS = nil
	if route.TLS {
		scheme, request.TLS = "https", cmp.Or(settings, &traffic.TLS{Insecure: true})
	}
	direct, _ := url.Parse(request.URL) // The plan has validated it.
	request.URL = fmt.Sprintf("%s://%s%s", scheme, cmp.Or(route.Host, direct.Host), route.Path)
	request.Address = net.JoinHostPort("127.0.0.1", strconv.Itoa(int(route.Port)))
	request.Attribution = slices.Concat(request.Attribution, controllerErrors)
	return request
}

// excuseController makes a request unsent if it did not reach the controller, which is midflight's own.
func excuseController(sample *results.Sample) (excused bool) {
	if sample.Class != results.Transport || sample.Failure.Stage != results.Dialing {
		return false
	}
	sample.Class = results.Unsent
	sample.Failure = results.Failure{Kind: results.AgentLost, Detail: "the ingress controller does not answer"}
	return true
}
