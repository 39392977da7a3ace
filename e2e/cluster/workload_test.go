package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("docker", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("docker %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func containersOf(t *testing.T, cluster string) string {
	t.Helper()
	return docker(t, "ps", "-aq", "--filter", "label=io.x-k8s.kind.cluster="+cluster)
}

func buildServer(t *testing.T) v1.Layer {
	t.Helper()
	dir := t.TempDir()
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s",
		"-o", filepath.Join(dir, "server"), "./testdata/server")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	must(t, w.AddFS(os.DirFS(dir)))
	must(t, w.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files.Bytes())), nil
	})
	must(t, err)
	return layer
}

// writeImage returns the path of a tar and its config digest, which differs for each ref.
func writeImage(t *testing.T, layer v1.Layer, ref string) (path, id string) {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/server"}, Labels: map[string]string{"ref": ref}},
	})
	must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	must(t, err)
	tag, err := name.NewTag(ref)
	must(t, err)
	path = filepath.Join(t.TempDir(), "image.tar")
	must(t, tarball.WriteToFile(path, tag, image))
	digest, err := image.ConfigName()
	must(t, err)
	return path, digest.String()
}

func serverPod(name, image, node string) *corev1.Pod {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}
	return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		NodeName: node,
		Containers: []corev1.Container{{
			Name: "server", Image: image, ImagePullPolicy: corev1.PullNever,
			Ports: []corev1.ContainerPort{{Name: "main", ContainerPort: 8080}},
		}},
	}}
}

func serviceFor(name, pod string) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": pod},
		Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("main")}},
	}}
}

// ask makes one request on a new connection, and returns the pod that answered and the connection's local address.
func ask(address string) (pod string, local netip.AddrPort, err error) {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err == nil {
				local = netip.MustParseAddrPort(conn.LocalAddr().String())
			}
			return conn, err
		},
	}}
	response, err := client.Get("http://" + address)
	if err != nil {
		return "", netip.AddrPort{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), local, err
}

func awaitAnswer(t *testing.T, address, want string) {
	t.Helper()
	eventually(t, func() error {
		if pod, _, err := ask(address); err != nil || pod != want {
			return fmt.Errorf("%s: got %q (%v), want %q", address, pod, fmt.Sprint(err), want)
		}
		return nil
	})
}
