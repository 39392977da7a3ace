package e2e

import (
	"archive/tar"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/internal/goimage"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const bareScenario = "testdata/bare/bare.yaml"

// passesWithout is a pass that lists each of these things as not tested.
func passesWithout(things ...string) check {
	return func(t *testing.T, outcome *harness.Outcome) {
		t.Helper()
		passes(t, outcome)
		listed := outcome.Result.NotTested
		for _, thing := range things {
			if !slices.ContainsFunc(listed, func(entry results.NotTested) bool { return strings.Contains(entry.What, thing) }) {
				t.Errorf("%q is not listed as untested: %+v", thing, listed)
			}
		}
	}
}

func TestBareCluster(t *testing.T) {
	checks := map[string]check{
		"large-requests": func(t *testing.T, outcome *harness.Outcome) {
			passesWithout("cpu requests", "memory requests")(t, outcome)
			kubeletCannotTakeRoomBack(t, oneNode.provider.Cluster())
		},
		"large-requests-over-quota":    finds("rollout-stuck", web, "exceeded quota"),
		"large-requests-anti-affinity": finds("rollout-stuck", web, "anti-affinity"),
		"foreign-kinds": func(t *testing.T, outcome *harness.Outcome) {
			passesWithout("Gateway of", "ServiceMonitor of", "ExternalSecret of")(t, outcome)
			wantFinding(t, outcome, "stand-in-crd", "ServiceMonitor", "monitoring.coreos.com/v1")
		},
		"insists-on-an-api": passesWithout("Monitor of insisted.midflight.test/v1"),
		"misspelt-kind":     finds("upgrade-rejected", "Release/", "NetworkPolicey"),
		"crd-only-in-crds":  finds("upgrade-rejected", "Release/", "Widget"),
		"cloud": passesWithout("load balancer of Service/web", "storage of PersistentVolumeClaim/data",
			"growth of PersistentVolumeClaim/data", "growth of PersistentVolumeClaim/unused"),
		"cloud-claim-shrinks":  finds("upgrade-rejected", "Release/", "can not be less than"),
		"cloud-on-three-nodes": passesWithout("storage of PersistentVolumeClaim/data", "cpu requests", "pull of"),
		"pull-always":          passesWithout("pull of midflight.local/bare-shop:1.2.0"),
		"pull-always-broken":   breaks("unattributed failure"),
	}
	testLegs(t, bareScenario, func(leg string) expectation { return expectation{check: checks[leg]} })
}

// kubeletCannotTakeRoomBack is checked by itself, since a leg passes as long as midflight is quick to give room again.
func kubeletCannotTakeRoomBack(t *testing.T, cluster *clusters.Cluster) {
	config, nodeName := cluster.RESTConfig(), cluster.Nodes()[0]
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + nodeName, Groups: []string{"system:nodes"}}
	kubelet, err := typedcorev1.NewForConfig(config)
	must(t, err)
	patch, dryRun := []byte(`{"status": {"allocatable": {"cpu": "1"}}}`), []string{metav1.DryRunAll}
	node, err := kubelet.Nodes().Patch(t.Context(), nodeName, types.StrategicMergePatchType, patch,
		metav1.PatchOptions{DryRun: dryRun}, "status")
	must(t, err)
	if offered := node.Status.Allocatable.Cpu(); offered.Value() < 200 {
		t.Errorf("after the kubelet's report, the node offers %s cores", offered)
	}
}

// TestImages is not parallel, because a registry login comes from the environment.
func TestImages(t *testing.T) {
	if testing.Short() {
		t.Skip("it has the cluster to itself for a minute")
	}
	app, err := goimage.Image(t.Context(), "../scenarios/reference/app", runtime.GOARCH)
	must(t, err)
	privateImage := withEdition(t, app, "private")
	private := pushPrivately(t, privateImage)
	privateDigest, err := privateImage.Digest()
	must(t, err)
	const loadedName = "midflight.local/several:1"
	archive, index := saveOnePlatform(t, withEdition(t, app, "loaded"), loadedName)
	t.Run("from a pinned index to a private image", func(t *testing.T) {
		t.Parallel()
		pinned := loadedName + "@" + index.String()
		testImages(t, pinned, private.String(), "Always", archive, passesWithout(pinned, private.String()))
	})
	t.Run("from the engine by digest", func(t *testing.T) {
		t.Parallel()
		image := withEdition(t, app, "pulled")
		digest, err := image.Digest()
		must(t, err)
		pinned := private.Context().Digest(digest.String())
		must(t, remote.Write(pinned, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)))
		must(t, exec.Command("docker", "pull", pinned.String()).Run())
		defer func() { must(t, exec.Command("docker", "rmi", pinned.String()).Run()) }()
		testImages(t, "midflight.local/bare-shop:1.1.0", pinned.String(), "Never", pinned.String(), passes)
	})
	t.Run("another image runs", func(t *testing.T) {
		t.Parallel()
		tag := private.Context().Tag("local").String()
		unused, _ := saveOnePlatform(t, withEdition(t, app, "unused"), tag)
		testImages(t, "midflight.local/bare-shop:1.1.0", tag+"@"+privateDigest.String(), "Always", unused,
			func(t *testing.T, outcome *harness.Outcome) {
				wantVerdict(t, outcome, results.Inconclusive)
				if reasons := strings.Join(outcome.Result.Reasons, "\n"); !strings.Contains(reasons, "not the loaded image") {
					t.Errorf("the reasons are %s", reasons)
				}
			})
	})
}

// testImages upgrades from one image to another, with one more loaded than the scenario's own.
func testImages(t *testing.T, from, to, pullPolicy, load string, want check) {
	legs, err := scenarios.Load(bareScenario, scenarios.Flags{
		Vars: []string{"old=" + from, "new=" + to}, Set: []string{"policy=" + pullPolicy}, Images: []string{load},
	})
	must(t, err)
	at := slices.IndexFunc(legs, func(leg *scenarios.Leg) bool { return leg.Name == "pull-always" })
	testUpgrade(t, legs[at], true, want)
}

func withEdition(t *testing.T, app v1.Image, edition string) v1.Image {
	image, err := mutate.Config(app, v1.Config{Entrypoint: []string{"/app"}, Env: []string{"VERSION=" + edition}})
	must(t, err)
	// A layer of its own makes the node fetch one.
	layer, err := random.Layer(8<<20, "application/vnd.docker.image.rootfs.diff.tar.gzip")
	must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	must(t, err)
	return image
}

// pushPrivately puts the image in a registry on this machine's loopback, which no node can dial, and logs in to it.
func pushPrivately(t *testing.T, image v1.Image) name.Tag {
	const user, password = "dev", "registry-credential"
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host, folder := server.Listener.Addr().String(), t.TempDir()
	login := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	config := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, login)
	must(t, os.WriteFile(filepath.Join(folder, "config.json"), config, 0o600))
	t.Setenv("DOCKER_CONFIG", folder)

	tag, err := name.NewTag(host + "/team/shop:2")
	must(t, err)
	must(t, remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)))
	return tag
}

// saveOnePlatform writes what an engine with the containerd store saves: an index that lists a platform which it lacks.
func saveOnePlatform(t *testing.T, image v1.Image, tag string) (archive string, indexDigest v1.Hash) {
	absent, err := random.Image(16, 1)
	must(t, err)
	forPlatform := func(image v1.Image, architecture string) mutate.IndexAddendum {
		platform := &v1.Platform{OS: "linux", Architecture: architecture}
		return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}}
	}
	index := mutate.AppendManifests(empty.Index, forPlatform(absent, "s390x"), forPlatform(image, runtime.GOARCH))
	folder, err := layout.Write(t.TempDir(), empty.Index)
	must(t, err)
	must(t, folder.AppendIndex(index, layout.WithAnnotations(map[string]string{"io.containerd.image.name": tag})))
	absentDigest, err := absent.Digest()
	must(t, err)
	must(t, folder.RemoveBlob(absentDigest))

	file, err := os.Create(filepath.Join(t.TempDir(), "image.tar"))
	must(t, err)
	defer file.Close()
	out := tar.NewWriter(file)
	must(t, out.AddFS(os.DirFS(string(folder))))
	must(t, out.Close())
	indexDigest, err = index.Digest()
	must(t, err)
	return file.Name(), indexDigest
}
