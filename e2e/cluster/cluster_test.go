package cluster

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/results"
)

func TestTwoNodeCluster(t *testing.T) {
	layer := buildServer(t)
	home := isolateHome(t)

	provider, env := clusters.NewProvider(clusters.Config{Nodes: 2, DNSDomain: "corp.test"}), envconf.New()
	ctx, err := envfuncs.CreateCluster(provider, "test")(t.Context(), env)
	must(t, err)
	made := provider.Cluster()
	defer func() { must(t, made.Delete()) }()
	name := made.Info().Name
	controlPlane, worker := name+"-control-plane", name+"-worker"

	// The same cluster again, as a stranger finds it.
	attached, err := clusters.Attach(ctx, env.KubeconfigFile())
	must(t, err)

	// Pod a's image comes from a tar and pod b's from the engine.
	fromTar, fromEngine := "midflight.test/"+name+":tar", "midflight.test/"+name+":engine"
	tarPath, _ := writeImage(t, layer, fromTar)
	enginePath, engineID := writeImage(t, layer, fromEngine)
	docker(t, "load", "-i", enginePath)
	defer docker(t, "rmi", fromEngine)
	got, err := clusters.InspectImage(ctx, fromEngine)
	if err != nil || !slices.Equal(got, []results.Image{{Ref: fromEngine, ID: engineID}}) {
		t.Errorf("InspectImage: got %v, %v; want ID %s", got, err, engineID)
	}
	_, err = envfuncs.LoadImageArchiveToCluster("test", tarPath)(ctx, env)
	must(t, err)
	var runs errgroup.Group // Runs that share a cluster load the same image at once.
	for range 4 {
		another, err := clusters.Attach(ctx, env.KubeconfigFile())
		must(t, err)
		runs.Go(func() error { return another.LoadImage(ctx, fromEngine) })
	}
	must(t, runs.Wait())
	for _, pod := range []*corev1.Pod{serverPod("a", fromTar, worker), serverPod("b", fromEngine, controlPlane)} {
		_, err := made.Client().CoreV1().Pods("default").Create(ctx, pod, metav1.CreateOptions{})
		must(t, err)
	}

	t.Run("DNS domain", func(t *testing.T) {
		config, err := made.Exec(ctx, worker, "cat", "/var/lib/kubelet/config.yaml")
		if err != nil || !strings.Contains(config, "clusterDomain: corp.test") {
			t.Errorf("the worker's kubelet has %q, %v", config, err)
		}
	})
	t.Run("pressure", func(t *testing.T) { testPressure(t, made, controlPlane, worker) })
	t.Run("stand-in", func(t *testing.T) { testExpose(t, attached) })
	t.Run("trace", func(t *testing.T) { testTrace(t, attached, controlPlane, worker) })
	t.Run("logs", func(t *testing.T) {
		dir := t.TempDir()
		must(t, provider.ExportLogs(ctx, dir))
		logs, err := os.ReadFile(filepath.Join(dir, worker+".tar"))
		if err != nil || !strings.Contains(string(logs), "pods/default_a_") {
			t.Errorf("the worker's logs lack pod a: %v", err)
		}
	})
	t.Run("stray packets", func(t *testing.T) { testStrayPackets(t, made) })

	must(t, attached.Delete())
	if containersOf(t, name) == "" {
		t.Fatal("deleting an attached cluster removed it")
	}
	_, err = envfuncs.DestroyCluster("test")(ctx, env)
	must(t, err)
	if _, err := os.Stat(filepath.Dir(made.Kubeconfig())); !os.IsNotExist(err) || containersOf(t, name) != "" {
		t.Error("the cluster or its folder is left")
	}
	if files, err := os.ReadDir(home); err != nil || len(files) > 0 {
		t.Errorf("HOME holds %v, %v", files, err)
	}
}

// isolateHome returns an empty folder in which both default kubeconfigs would appear.
func isolateHome(t *testing.T) string {
	if os.Getenv("DOCKER_CONFIG") == "" {
		t.Setenv("DOCKER_CONFIG", filepath.Join(os.Getenv("HOME"), ".docker"))
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", filepath.Join(home, "kubeconfig"))
	return home
}

func testExpose(t *testing.T, c *clusters.Cluster) {
	const name = "exposed"
	ctx, services := t.Context(), c.Client().CoreV1().Services("default")
	service, err := services.Create(ctx, serviceFor(name, "a"), metav1.CreateOptions{})
	must(t, err)
	entry, err := c.Expose(ctx, "default", name, "http")
	must(t, err)
	awaitAnswer(t, entry.Address, "a")

	service.Spec.Selector["app"] = "b"
	_, err = services.Update(ctx, service, metav1.UpdateOptions{}) // a conflict, had Expose modified it
	must(t, err)
	awaitAnswer(t, entry.Address, "b")

	must(t, services.Delete(ctx, name, metav1.DeleteOptions{}))
	eventually(t, func() error {
		_, _, err := ask(entry.Address)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil
		}
		return errors.Join(errors.New("not refused while the Service is missing"), err)
	})

	headless := serviceFor(name, "a")
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	_, err = services.Create(ctx, headless, metav1.CreateOptions{})
	must(t, err)
	awaitAnswer(t, entry.Address, "a")

	must(t, entry.Err())
	must(t, entry.Close())
	left, err := services.List(ctx, metav1.ListOptions{LabelSelector: clusters.ControlLabel})
	if err != nil || len(left.Items) > 0 {
		t.Errorf("left: %v, %v", left, err)
	}
}

func testTrace(t *testing.T, c *clusters.Cluster, nodes ...string) {
	ctx := t.Context()
	_, err := c.Client().CoreV1().Services("default").Create(ctx, serviceFor("traced", "a"), metav1.CreateOptions{})
	must(t, err)
	entry, err := c.Expose(ctx, "default", "traced", "80")
	must(t, err)
	defer func() { must(t, entry.Close()) }()
	awaitAnswer(t, entry.Address, "a")
	pod, err := c.Client().CoreV1().Pods("default").Get(ctx, "a", metav1.GetOptions{})
	must(t, err)

	var seen []clusters.Connection
	stop, err := c.Trace(ctx, func(connection clusters.Connection) { seen = append(seen, connection) })
	must(t, err)
	// No pause on either side: Trace must be listening already, and stop must deliver what is under way.
	var clients []netip.AddrPort
	for range 50 {
		_, local, err := ask(entry.Address)
		must(t, err)
		clients = append(clients, local)
	}
	must(t, stop())
	for _, client := range clients {
		want := clusters.Connection{
			Client: client, Dialed: netip.MustParseAddrPort(entry.Address),
			Backend: netip.MustParseAddrPort(pod.Status.PodIP + ":8080"),
		}
		if !slices.Contains(seen, want) {
			t.Fatalf("%v is not among %v", want, seen)
		}
	}
	for _, node := range nodes {
		if pids := conntrackPIDs(t, c, node); pids != nil {
			t.Errorf("conntrack still runs on %s: %v", node, pids)
		}
	}

	stop, err = c.Trace(ctx, func(clusters.Connection) {})
	must(t, err)
	kill := []string{"bash", "-c", `kill "$@"`, "kill"}
	_, err = c.Exec(ctx, nodes[1], append(kill, conntrackPIDs(t, c, nodes[1])...)...)
	must(t, err)
	if err := stop(); err == nil || !strings.Contains(err.Error(), nodes[1]+": conntrack ended early") {
		t.Errorf("a broken trace reported %v", err)
	}
}

func conntrackPIDs(t *testing.T, c *clusters.Cluster, node string) (pids []string) {
	const script = `cd /proc; for p in [0-9]*; do [[ $(<$p/comm) != conntrack ]] || echo $p; done; true`
	out, err := c.Exec(t.Context(), node, "bash", "-c", script)
	must(t, err)
	return append(pids, strings.Fields(out)...)
}

func testPressure(t *testing.T, c *clusters.Cluster, nodes ...string) {
	var busy sync.Map
	stop := c.WatchPressure(t.Context(), func(pressure results.Pressure) {
		if pressure.Busy > 0 {
			busy.Store(pressure.Source, true)
		}
	})
	defer stop()
	eventually(t, func() error {
		for _, source := range append(nodes, "host") {
			if _, found := busy.Load(source); !found {
				return fmt.Errorf("no CPU use was reported for %s", source)
			}
		}
		return nil
	})
}
