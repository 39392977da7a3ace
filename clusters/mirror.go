package clusters

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/distribution/reference"
)

const (
	mirrorFolder = "/var/lib/midflight/mirror"
	// hostsFolder is where containerd 2 looks for mirrors. An older one has to be told.
	hostsFolder = "/etc/containerd/certs.d"
)

//go:embed mirror.pl
var mirrorProgram string

// useHostsFolderScript restarts containerd, which the node's init starts again. It fails until containerd is running,
// because kind's entrypoint edits the same file before that.
const useHostsFolderScript = `set -e
pid=$(pgrep --oldest --exact containerd)
! grep -q 'cri".registry' /etc/containerd/config.toml || exit 0
printf '\n[plugins."io.containerd.grpc.v1.cri".registry]\n  config_path = "%s"\n' "$0" >>/etc/containerd/config.toml
kill "$pid"`

// useHostsFolder is done while kind is still at work, so that no pod is starting when containerd restarts.
func (c *Cluster) useHostsFolder(ctx context.Context, count int) error {
	nodes, err := c.engine.kindNodes(c.info.Name)
	if err != nil {
		return err
	}
	if len(nodes) < count {
		return errors.New("some nodes have not started")
	}
	for _, node := range nodes {
		if _, err := c.engine.run(ctx, "exec", node.String(), "bash", "-c", useHostsFolderScript, hostsFolder); err != nil {
			return fmt.Errorf("on %s: %w", node, err)
		}
	}
	return nil
}

const startMirrorScript = `set -e
mkdir -p "$0" "$1/_default"
chmod 700 "$0"
exec perl -e "$2" "$0" "$1/_default/hosts.toml"`

// relayScript prints the mirror's requests until its own input ends.
const relayScript = `cat 0<>` + mirrorFolder + `/requests & read -r; kill $!`

// mirror is this process's side of the nodes' mirrors.
type mirror struct {
	logins logins
	relays []*session
	cancel context.CancelFunc
	// answering counts the requests that are being answered.
	answering sync.WaitGroup

	mu sync.Mutex
	// served says, for the full name of each image that the mirrors answered for, what that left untested.
	served map[string]string
}

func (c *Cluster) startMirrors(ctx context.Context) error {
	err := c.eachNode(func(node string) error {
		_, err := c.Exec(ctx, node, "bash", "-c", startMirrorScript, mirrorFolder, hostsFolder, mirrorProgram)
		return err
	})
	if err != nil {
		return err
	}
	return c.startRelays(ctx)
}

// startRelays has this process answer what the nodes' mirrors cannot.
func (c *Cluster) startRelays(ctx context.Context) error {
	m := &c.mirror
	m.served = map[string]string{}
	ctx, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, node := range c.nodeNames() {
		relay, err := c.engine.startSession(node, relayScript, func(line string) {
			m.answering.Go(func() { c.answerMirror(ctx, node, line) })
		})
		if err != nil {
			return err
		}
		m.relays = append(m.relays, relay)
	}
	return nil
}

func (m *mirror) stop() {
	if m.cancel == nil {
		return
	}
	m.cancel()
	for _, relay := range m.relays {
		relay.close()
	}
	m.answering.Wait()
}

// answerMirror takes a line of mirror.pl's: the pipe that awaits the answer, a method, a registry and a path.
func (c *Cluster) answerMirror(ctx context.Context, node, line string) {
	words := strings.Fields(line)
	if len(words) != 4 {
		return
	}
	pipe, request := words[0], registryRequest{method: words[1], registry: words[2], path: words[3]}
	if pipe == "loaded" {
		c.mirror.noteServed(request, "the loaded image stood in for the registry's")
		return
	}
	response := c.mirror.logins.send(ctx, request)
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		c.mirror.noteServed(request, "it came with your own registry login, whatever pull Secrets the pod has")
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	c.mirror.answering.Go(func() { writer.CloseWithError(response.Write(writer)) })
	target := path.Join(mirrorFolder, path.Base(pipe))
	cmd := c.engine.command(ctx, "exec", "-i", node, "bash", "-c", `[ -p "$0" ] && cat >"$0"`, target)
	cmd.Stdin = reader
	_ = cmd.Run() // The kubelet reports a pull that broke off, and tries it again.
}

func (m *mirror) noteServed(request registryRequest, why string) {
	repository, version, isManifest := strings.Cut(request.path, "/manifests/")
	if !isManifest {
		return
	}
	separator := ":"
	if strings.Contains(version, ":") {
		separator = "@"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.served[request.registry+"/"+repository+separator+version] = why
}

// WhyNotPulled says why an image did not come from its registry as it would in production, or is empty if it did.
func (c *Cluster) WhyNotPulled(image string) string {
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	return c.mirror.served[fullName(image)]
}

// publish has a node's mirror answer for loaded images. It does nothing on a node that has no mirror.
func (c *Cluster) publish(ctx context.Context, node string, images []archivedImage) error {
	files, err := mirrorFiles(images)
	if err != nil {
		return err
	}
	const script = `if [ -d "$0" ]; then tar -xC "$0"; else cat >/dev/null; fi`
	cmd := c.engine.command(ctx, "exec", "-i", node, "bash", "-c", script, mirrorFolder)
	cmd.Stdin = files
	_, err = output(ctx, cmd)
	return err
}

// mirrorFiles is a tar of whole responses. Manifests are enough, since containerd fetches no blob that it has.
func mirrorFiles(images []archivedImage) (io.Reader, error) {
	var files bytes.Buffer
	out := tar.NewWriter(&files)
	for _, image := range images {
		for _, name := range image.names() {
			version, manifest, isKnown := image.manifestFor(name)
			if !isKnown {
				continue
			}
			response := "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: " + string(manifest.MediaType) +
				"\r\nContent-Length: " + strconv.Itoa(len(manifest.content)) +
				"\r\nDocker-Content-Digest: " + manifest.Digest.String() + "\r\n\r\n" + string(manifest.content)
			file := path.Join("loaded", reference.Domain(name), reference.Path(name), "manifests", version)
			if err := writeFile(out, file, []byte(response)); err != nil {
				return nil, err
			}
		}
	}
	return &files, out.Close()
}
