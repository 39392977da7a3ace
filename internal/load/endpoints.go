package load

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

// openedAtOnce lets many endpoints share one sync of kube-proxy. Each polls a node meanwhile, which bounds it.
const openedAtOnce = 16

func (d *Driver) portOf(target scenarios.Target) ServicePort {
	return ServicePort{d.Plan.NamespaceOr(target.Namespace), target.Service, target.Port}
}

// directRequests returns the streams as they go to their Services.
func (d *Driver) directRequests(ctx context.Context) (requests []traffic.Stream, _ error) {
	var targets []scenarios.Target
	for _, stream := range d.Plan.Streams {
		targets = append(targets, stream.Target)
	}
	if err := d.open(ctx, targets...); err != nil {
		return nil, err
	}
	for _, stream := range d.Plan.Streams {
		request := stream.Request
		request.Address = d.endpoints[d.portOf(stream.Target)].Address
		requests = append(requests, request)
	}
	return requests, nil
}

// open makes a way to each of the targets that has none.
func (d *Driver) open(ctx context.Context, targets ...scenarios.Target) error {
	opening, ctx := errgroup.WithContext(ctx)
	opening.SetLimit(openedAtOnce)
	opened := make([]Endpoint, len(targets))
	begun := map[ServicePort]bool{}
	for i, target := range targets {
		port := d.portOf(target)
		if _, isOpen := d.endpoints[port]; isOpen || begun[port] {
			continue
		}
		begun[port] = true
		opening.Go(func() (err error) {
			opened[i], err = d.access.Open(ctx, port)
			return err
		})
	}
	err := opening.Wait()
	// Those that did open must be cleaned up, whatever became of the others.
	for i, endpoint := range opened {
		if endpoint.Address != "" {
			d.addEndpoint(d.portOf(targets[i]), endpoint)
		}
	}
	return err
}

func (d *Driver) addEndpoint(port ServicePort, endpoint Endpoint) {
	if endpoint.StandIn != nil {
		d.Recording.AddCleanup(func(context.Context) error { return endpoint.StandIn.Close() })
		d.Recording.NotTested(d.Plan.NameOf("Service", port.Namespace, port.Service),
			"the load went from outside to a stand-in with the same selector; give --agent-image to dial it from a pod")
	}
	if d.endpoints == nil {
		d.endpoints = map[ServicePort]Endpoint{}
	}
	d.endpoints[port] = endpoint
	traced := endpoint.Traceable && d.Routes != nil
	d.Recording.Event(results.Event{Access: &results.Access{
		Service: port.Namespace + "/" + port.Service, Address: endpoint.Address, Via: endpoint.Via, Traced: traced,
		RouteLag: d.Plan.Leg.Cluster.RouteLag,
	}})
	if traced {
		d.Routes.watch(endpoint)
	}
}
