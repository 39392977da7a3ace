package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/helmpath"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	orasregistry "oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/midflight-dev/midflight/internal/download"
)

const parallelFetches = 8

// registry is one chart of an OCI registry. Helm's own client takes no context and
// does not list tags with a leading v.
type registry struct {
	remote *remote.Repository
	pinned string // This is the tag or digest in the reference, if any.
}

func openRegistry(ctx context.Context, text string) (source, error) {
	r, err := connectRegistry(ctx, text)
	if err != nil || r.pinned == "" {
		return r, err
	}
	c, err := r.load(ctx, r.pinned)
	if errors.Is(err, errdef.ErrNotFound) {
		// Like @VERSION, a tag may be written with or without its v.
		want, notVersion := parseVersion(strings.ReplaceAll(r.pinned, "_", "+"))
		entries, notListed := r.list(ctx, query{})
		if notListed != nil {
			return nil, notListed
		}
		versions := newCatalog(r, entries, nil, &Resolver{})
		if notVersion != nil || want.exact == nil {
			return nil, versions.missing("no tag " + r.pinned)
		}
		c, err = versions.choose(ctx, want)
	}
	if err != nil {
		return nil, err
	}
	c.siblings = r
	return oneChart{c}, nil
}

func connectRegistry(ctx context.Context, text string) (*registry, error) {
	address, err := download.ParseURL(text)
	if err != nil {
		return nil, err
	}
	repository, err := remote.NewRepository(address.Host + strings.ReplaceAll(address.Path, "+", "_"))
	if err != nil {
		return nil, fmt.Errorf("write oci://HOST/PATH/CHART[:TAG]: %w", err)
	}
	client := &auth.Client{Client: download.NewClient(nil), Cache: auth.NewCache()}
	if address.User != nil {
		password, _ := address.User.Password()
		login := auth.Credential{Username: address.User.Username(), Password: password}
		client.Credential = auth.StaticCredential(address.Host, login)
	} else {
		client.Credential, err = storedCredentials()
	}
	if err != nil {
		return nil, err
	}
	repository.Client = client
	host := address.Hostname()
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		_, err := download.Get(ctx, client.Client, &url.URL{Scheme: "https", Host: address.Host, Path: "/v2/"})
		repository.PlainHTTP = errors.Is(err, http.ErrSchemeMismatch)
	}
	return &registry{remote: repository, pinned: repository.Reference.Reference}, nil
}

// storedCredentials reads what helm registry login saved, then what docker login saved.
func storedCredentials() (auth.CredentialFunc, error) {
	file := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath(helmregistry.CredentialsFileBasename))
	helm, err := credentials.NewStore(file, credentials.StoreOptions{})
	if err != nil {
		return nil, fmt.Errorf("read Helm's registry credentials: %w", err)
	}
	// Helm, too, goes on without a Docker configuration that it cannot read.
	docker, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err == nil {
		return credentials.Credential(credentials.NewStoreWithFallbacks(helm, docker)), nil
	}
	return credentials.Credential(helm), nil
}

func (r *registry) String() string {
	return "oci://" + r.remote.Reference.Registry + "/" + r.remote.Reference.Repository
}

func (r *registry) list(ctx context.Context, want query) ([]entry, error) {
	listing, cancel := context.WithTimeout(ctx, download.Timeout)
	defer cancel()
	tags, err := orasregistry.Tags(listing, r.remote)
	if err != nil {
		return nil, fmt.Errorf("list the tags of %s: %w", r, download.WithoutURL(err))
	}
	var entries []entry
	var listed []string
	for _, tag := range tags {
		version := strings.ReplaceAll(tag, "_", "+") // A tag cannot contain a plus.
		// Parsing is strict, so that moving tags such as 1.4 and build numbers are not taken for releases.
		if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil {
			continue
		}
		listed = append(listed, tag)
		entries = append(entries, entry{
			name: path.Base(r.remote.Reference.Repository), version: version, location: r.String() + ":" + tag,
			load: func(ctx context.Context) (*Chart, error) {
				c, err := r.load(ctx, tag)
				if err != nil {
					return nil, err
				}
				return c, checkListedVersion(c, version)
			},
		})
	}
	if !want.appVersions {
		return entries, nil
	}
	group, listing := errgroup.WithContext(listing)
	group.SetLimit(parallelFetches)
	for i, tag := range listed {
		group.Go(func() (err error) {
			entries[i].appVersion, err = r.appVersion(listing, tag)
			if err != nil {
				return fmt.Errorf("read the appVersion of %s:%s: %w", r, tag, download.WithoutURL(err))
			}
			return nil
		})
	}
	return entries, group.Wait()
}

func (r *registry) appVersion(ctx context.Context, tag string) (string, error) {
	manifest, err := r.manifest(ctx, tag)
	if err != nil || manifest.Config.MediaType != helmregistry.ConfigMediaType {
		return "", err
	}
	config, err := r.blob(ctx, manifest.Config)
	if err != nil {
		return "", err
	}
	var metadata helmchart.Metadata
	err = json.Unmarshal(config, &metadata)
	return metadata.AppVersion, err
}

func (r *registry) load(ctx context.Context, tag string) (*Chart, error) {
	archive, err := r.archive(ctx, tag)
	if err != nil {
		return nil, err
	}
	return chartFromArchive(archive, r.String())
}

func (r *registry) archive(ctx context.Context, tag string) (archive []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("pull %s:%s: %w", r, tag, download.WithoutURL(err))
		}
	}()
	manifest, err := r.manifest(ctx, tag)
	if err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType == helmregistry.ChartLayerMediaType || layer.MediaType == helmregistry.LegacyChartLayerMediaType {
			return r.blob(ctx, layer)
		}
	}
	return nil, errors.New("it is not a Helm chart")
}

func (r *registry) manifest(ctx context.Context, tag string) (manifest ocispec.Manifest, err error) {
	_, text, err := oras.FetchBytes(ctx, r.remote, tag, oras.DefaultFetchBytesOptions)
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	return manifest, err
}

// blob fetches a blob and verifies its digest.
func (r *registry) blob(ctx context.Context, descriptor ocispec.Descriptor) ([]byte, error) {
	if descriptor.Size > download.Limit {
		return nil, download.TooLarge(download.Limit)
	}
	return content.FetchAll(ctx, r.remote, descriptor)
}
