package chart

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/helmpath"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/download"
)

// repository is one chart of a Helm repository. Nothing is cached on disk.
type repository struct {
	base            *url.URL // This URL has the credentials.
	chart           string
	client          *http.Client
	passCredentials bool // Other hosts get the credentials too.
}

func openURL(ctx context.Context, text string) (source, error) {
	address, err := download.ParseURL(text)
	if err != nil {
		return nil, err
	}
	client := download.NewClient(nil)
	if isArchive(address.Path) {
		archive, err := download.Get(ctx, client, address)
		if err != nil {
			return nil, err
		}
		c, err := chartFromArchive(archive, download.Redact(text))
		return oneChart{c}, err
	}
	name := path.Base(address.Path)
	if name == "." || name == "/" {
		return nil, errors.New("the URL names no chart: write REPOSITORY-URL/CHART")
	}
	return &repository{base: address.JoinPath(".."), chart: name, client: client}, nil
}

func openAlias(alias, name string) (source, error) {
	file := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	known, err := repo.LoadFile(file)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s cannot be read: %w", file, err)
	}
	found := known.Get(alias)
	if found == nil {
		return nil, fmt.Errorf("no Helm repository is named %q in %s", alias, file)
	}
	base, err := download.ParseURL(found.URL)
	if err != nil || !download.IsHTTP(found.URL) {
		return nil, fmt.Errorf("the Helm repository %q has no valid http(s) URL", alias)
	}
	if found.Username != "" || found.Password != "" {
		base.User = url.UserPassword(found.Username, found.Password)
	}
	tlsConfig, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CAFile: found.CAFile, CertFile: found.CertFile, KeyFile: found.KeyFile,
	}})
	if err != nil {
		return nil, fmt.Errorf("the Helm repository %q has bad TLS settings: %w", alias, err)
	}
	if found.InsecureSkipTLSverify {
		tlsConfig = cmp.Or(tlsConfig, &tls.Config{})
		tlsConfig.InsecureSkipVerify = true
	}
	return &repository{
		base:            base,
		chart:           name,
		client:          download.NewClient(tlsConfig),
		passCredentials: found.PassCredentialsAll,
	}, nil
}

func (r *repository) String() string { return download.Redact(r.base.JoinPath(r.chart).String()) }

func (r *repository) list(ctx context.Context, _ query) ([]entry, error) {
	address := r.base.JoinPath("index.yaml")
	text, err := download.Get(ctx, r.client, address)
	if err != nil {
		return nil, fmt.Errorf("%w (a repository's chart is written REPOSITORY-URL/CHART)", err)
	}
	var index repo.IndexFile
	err = yaml.Unmarshal(text, &index)
	if err != nil || index.APIVersion == "" {
		return nil, fmt.Errorf("%s is not a Helm index: %w", download.Redact(address.String()),
			cmp.Or(err, repo.ErrNoAPIVersion))
	}
	versions, ok := index.Entries[r.chart]
	if !ok {
		return nil, fmt.Errorf("%s has no chart named %s; its charts: %s",
			download.Redact(r.base.String()), r.chart, strings.Join(slices.Sorted(maps.Keys(index.Entries)), ", "))
	}
	var entries []entry
	for _, listed := range versions {
		if listed == nil || listed.Metadata == nil || listed.Removed {
			continue
		}
		entries = append(entries, entry{
			name: r.chart, version: listed.Version, appVersion: listed.AppVersion, created: listed.Created,
			location: r.String() + "@" + listed.Version,
			load:     func(ctx context.Context) (*Chart, error) { return r.load(ctx, listed) },
		})
	}
	return entries, nil
}

func (r *repository) load(ctx context.Context, listed *repo.ChartVersion) (*Chart, error) {
	archive, err := r.fetch(ctx, listed)
	if err != nil {
		return nil, err
	}
	want := strings.TrimPrefix(listed.Digest, "sha256:")
	got := fmt.Sprintf("%x", sha256.Sum256(archive))
	if want != "" && !strings.EqualFold(got, want) {
		return nil, fmt.Errorf("the archive of %s %s has digest %s, but the index says %s", r, listed.Version, got, want)
	}
	c, err := chartFromArchive(archive, r.String())
	if err != nil {
		return nil, err
	}
	return c, checkListedVersion(c, listed.Version)
}

func (r *repository) fetch(ctx context.Context, listed *repo.ChartVersion) ([]byte, error) {
	if len(listed.URLs) == 0 {
		return nil, fmt.Errorf("the index gives no URL for %s %s", r, listed.Version)
	}
	if strings.HasPrefix(listed.URLs[0], "oci://") {
		remote, err := connectRegistry(ctx, listed.URLs[0])
		if err != nil {
			return nil, err
		}
		return remote.archive(ctx, cmp.Or(remote.pinned, strings.ReplaceAll(listed.Version, "+", "_")))
	}
	link, err := url.Parse(listed.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("the index gives a malformed URL for %s %s", r, listed.Version)
	}
	address := r.base.JoinPath("index.yaml").ResolveReference(link)
	if link.Host == "" && link.RawQuery == "" {
		address.RawQuery = r.base.RawQuery
	}
	if address.User == nil && (r.passCredentials || download.SameOrigin(address, r.base)) {
		address.User = r.base.User
	}
	return download.Get(ctx, r.client, address)
}

// checkListedVersion catches a chart published under another chart's number.
func checkListedVersion(c *Chart, listed string) error {
	want, errListed := semver.NewVersion(listed)
	got, errChart := semver.NewVersion(c.Info.Version)
	if errListed != nil || errChart != nil || !got.Equal(want) {
		return fmt.Errorf("%s lists version %s, but that chart says it is %s", c.Info.Source, listed, c.Info.Version)
	}
	return nil
}
