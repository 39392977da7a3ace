package e2e

import (
	"bufio"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	"sigs.k8s.io/e2e-framework/klient/wait"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/goimage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tenant makes a namespace that admits only restricted pods, and a kubeconfig that may edit it and nothing else.
func tenant(t *testing.T, cluster *clusters.Cluster) (namespace, kubeconfig string) {
	ctx, client, options := t.Context(), cluster.Client(), metav1.CreateOptions{}
	namespace, kubeconfig = fmt.Sprint("tenant-", time.Now().UnixNano()), filepath.Join(t.TempDir(), "kubeconfig")
	name := metav1.ObjectMeta{Name: "tenant"}
	_, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, options)
	must(t, err)
	t.Cleanup(func() {
		must(t, client.CoreV1().Namespaces().Delete(context.WithoutCancel(ctx), namespace, metav1.DeleteOptions{}))
	})
	_, err = client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: name}, options)
	must(t, err)
	_, err = client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: name.Name}},
	}, options)
	must(t, err)
	token, err := client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name.Name, &authenticationv1.TokenRequest{},
		options)
	must(t, err)
	config, err := clientcmd.LoadFromFile(cluster.Kubeconfig())
	must(t, err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	must(t, clientcmd.WriteToFile(*config, kubeconfig))
	return namespace, kubeconfig
}

// A tenant cannot see the nodes, so to midflight this is a cluster that is not kind.
func TestAgentsOnSomeoneElsesCluster(t *testing.T) {
	notWhenShort(t)
	const image = "midflight.local/agent:tenant"
	ctx, in := t.Context(), install(t)
	cluster := borrow(ctx, t, agentsLeg(t, "sound"))
	namespace, kubeconfig := tenant(t, cluster)
	scenario, err := filepath.Abs("testdata/tenant.yaml")
	must(t, err)
	run := []string{"run", scenario, "--kubeconfig", kubeconfig, "--namespace", namespace, "--existing-namespace"}
	if said := in.run(2, run...); !strings.Contains(said, "midflight agent-image NAME --push") {
		t.Errorf("with no image it said:\n%s", said)
	}
	in.run(0, "agent-image", image, "--out", "agent.tar")
	must(t, goimage.Build(ctx, "../scenarios/reference/app", "midflight.local/tenant-shop:1.2.0", nil,
		filepath.Join(in.dir, "shop.tar")))
	for _, archive := range []string{"agent.tar", "shop.tar"} {
		must(t, cluster.LoadImage(ctx, filepath.Join(in.dir, archive)))
	}
	run = append(run, "--agent-image", image)
	t.Log(in.run(0, append(run, "--out", runDir(t))...))

	objects, err := resources.New(cluster.RESTConfig())
	must(t, err)
	awaitAgents := func(what string, holds func([]corev1.Pod) bool) {
		t.Helper()
		err := wait.For(func(ctx context.Context) (bool, error) {
			var pods corev1.PodList
			err := objects.WithNamespace(namespace).List(ctx, &pods, resources.WithLabelSelector("midflight.dev/agents"))
			return err == nil && holds(pods.Items), err
		}, wait.WithTimeout(time.Minute), wait.WithInterval(250*time.Millisecond))
		if err != nil {
			t.Fatalf("the agents have not %s: %v", what, err)
		}
	}
	awaitAgents("been removed", func(pods []corev1.Pod) bool { return len(pods) == 0 })

	// Now the harness vanishes, with the load under way.
	command := in.command(append(run, "--soak", "10m", "--out", runDir(t))...)
	progress, err := command.StderrPipe()
	must(t, err)
	must(t, command.Start())
	for lines := bufio.NewScanner(progress); lines.Scan() && !isStep(lines.Text(), "upgrade to"); {
		t.Log(lines.Text())
	}
	must(t, command.Process.Kill())
	_ = command.Wait() // it was killed
	awaitAgents("stopped by themselves", func(pods []corev1.Pod) bool {
		stopped := 0
		for _, pod := range pods {
			if exit := pod.Status.ContainerStatuses[0].State.Terminated; exit != nil &&
				strings.Contains(exit.Message, "the harness has not been heard for 10s") {
				stopped++
			}
		}
		return stopped == 2 && len(pods) == 2
	})
}
