package clusters

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// registryRequest is a node's request to a registry. Its path is what follows /v2/.
type registryRequest struct {
	method, registry, path string
}

// pullPath matches only what a pull asks for, so that a login is never used for anything else.
var pullPath = regexp.MustCompile(`^((?:[a-z0-9][a-z0-9._-]*/)+)(?:manifests|blobs)/\w[\w.:-]*$`)

const registryPatience = 10 * time.Second

var errNoLogin = errors.New("the user has no login for the registry")

// logins sends nodes' requests with the user's Docker configuration and credential helpers.
type logins struct {
	// clients holds an *http.Client for each repository, which keeps its token.
	clients sync.Map
}

// send serves a request only if the user has a login for the registry. Otherwise the node pulls by itself.
func (l *logins) send(ctx context.Context, request registryRequest) *http.Response {
	upstream, err := l.sendUpstream(ctx, request)
	if refusal, isRefusal := errors.AsType[*transport.Error](err); isRefusal {
		return emptyResponse(refusal.StatusCode)
	}
	switch {
	case errors.Is(err, errNoLogin):
		return emptyResponse(statusWithNoLogin(ctx, request))
	case err != nil:
		return emptyResponse(http.StatusBadGateway)
	case upstream.StatusCode != http.StatusOK:
		upstream.Body.Close()
		return emptyResponse(upstream.StatusCode)
	}
	response := emptyResponse(http.StatusOK)
	response.Body, response.ContentLength = upstream.Body, upstream.ContentLength
	response.Request = &http.Request{Method: request.method}
	for _, header := range []string{"Content-Type", "Docker-Content-Digest"} {
		response.Header[header] = upstream.Header[header]
	}
	return response
}

// statusWithNoLogin is 404 unless the registry is in trouble or refuses. Where a registry cannot be reached, containerd
// would report the mirror's 404, which reads as a chart that names no real image.
func statusWithNoLogin(ctx context.Context, request registryRequest) int {
	repository, reference, isManifest := strings.Cut(request.path, "/manifests/")
	separator := ":"
	if strings.Contains(reference, ":") {
		separator = "@"
	}
	image, err := name.ParseReference(request.registry + "/" + repository + separator + reference)
	if !isManifest || request.method != http.MethodHead || err != nil {
		return http.StatusNotFound
	}
	ctx, cancel := context.WithTimeout(ctx, registryPatience)
	defer cancel()
	_, err = remote.Head(image, remote.WithContext(ctx), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	if refusal, isRefusal := errors.AsType[*transport.Error](err); isRefusal {
		return refusal.StatusCode
	}
	if err != nil {
		return http.StatusBadGateway
	}
	return http.StatusNotFound
}

func emptyResponse(status int) *http.Response {
	return &http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Close: true, Header: http.Header{}, Body: http.NoBody,
	}
}

func (l *logins) sendUpstream(ctx context.Context, request registryRequest) (*http.Response, error) {
	match := pullPath.FindStringSubmatch(request.path)
	registry, err := name.NewRegistry(request.registry)
	if err != nil || match == nil || (request.method != http.MethodGet && request.method != http.MethodHead) {
		return nil, errNoLogin
	}
	client, err := l.clientFor(ctx, registry.Repo(strings.TrimSuffix(match[1], "/")))
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: registry.Scheme(), Host: registry.RegistryStr(), Path: "/v2/" + request.path}
	upstream, err := http.NewRequestWithContext(ctx, request.method, address.String(), nil)
	if err != nil {
		return nil, err
	}
	for _, mediaType := range []types.MediaType{
		types.OCIImageIndex, types.OCIManifestSchema1, types.DockerManifestList, types.DockerManifestSchema2, "*/*",
	} {
		upstream.Header.Add("Accept", string(mediaType))
	}
	return client.Do(upstream)
}

func (l *logins) clientFor(ctx context.Context, repository name.Repository) (*http.Client, error) {
	if client, isKnown := l.clients.Load(repository.Name()); isKnown {
		return client.(*http.Client), nil
	}
	// A credential helper that fails must not keep a node from a public image.
	login, err := authn.Resolve(ctx, authn.DefaultKeychain, repository)
	if err != nil || login == authn.Anonymous {
		return nil, errNoLogin
	}
	scopes := []string{repository.Scope(transport.PullScope)}
	authorized, err := transport.NewWithContext(ctx, repository.Registry, login, remote.DefaultTransport, scopes)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: authorized}
	l.clients.Store(repository.Name(), client)
	return client, nil
}
