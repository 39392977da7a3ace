package helm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

const settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n" +
	"data: {values: '{{ .Values.tag }} {{ .Values.size }}'}"

func ending(condition string) string {
	return "status: {conditions: [{type: " + condition + ", status: 'True', reason: Because}]}"
}

func outcomes(hooks []deploy.Hook) (all []string) {
	for _, hook := range hooks {
		all = append(all, hook.Name+":"+hook.Outcome)
	}
	return all
}

// installed returns a server that holds revision 1 of a chart with the extra files.
func installed(t *testing.T, extra files) (*kubetest.Server, *Client) {
	t.Helper()
	server := kubetest.NewServer(t)
	client, err := NewClient(server.Config(), "web", "shop", nil)
	kubetest.Must(t, err)
	client.Guard(map[string]string{"probe": "this"})
	contents := files{"values.yaml": "{tag: old, size: 1}", "templates/settings.yaml": settings}
	for name, text := range extra {
		contents[name] = text
	}
	_, err = client.Install(t.Context(),
		deploy.Version{Chart: localChart(t, "1.0.0", contents).Chart, Values: helmvalues.Values{"size": 5}},
		Options{Wait: true})
	kubetest.Must(t, err)
	return server, client
}

func nextChart(t *testing.T, template string) deploy.Version {
	return localChart(t, "1.1.0",
		files{"values.yaml": "{tag: new, size: 2}", "templates/settings.yaml": settings, "templates/more.yaml": template})
}

func TestReuseModes(t *testing.T) {
	next := nextChart(t, "")
	for _, test := range [][2]string{
		{"reuse", "old 5"}, {"", "new 2"}, {"reset", "new 2"}, {"reset-then-reuse", "new 5"},
	} {
		server, client := installed(t, nil)
		_, err := client.Upgrade(t.Context(), next, Options{Reuse: test[0]})
		kubetest.Must(t, err)
		kubetest.WantText(t, storedSettings(server), test[1])
		_, err = client.Upgrade(t.Context(), next, Options{Reuse: "keep"})
		kubetest.WantError(t, err, "unknown reuse mode")
	}
}

func TestLifeOfARelease(t *testing.T) {
	kubetest.PrivateHome(t)
	t.Setenv("HELM_NAMESPACE", "elsewhere")
	t.Setenv("KUBECONFIG", "missing")
	server, client := installed(t, files{
		"crds/widgets.yaml":      kubetest.WidgetCRD,
		"templates/install.yaml": kubetest.HookJob("seed", "post-install") + ending("Complete"),
		"templates/back.yaml":    kubetest.HookJob("undo", "pre-rollback") + ending("Complete"),
	})
	exists, err := client.Exists()
	kubetest.WantText(t, fmt.Sprint(exists, err), "true <nil>")

	hooks, err := client.Upgrade(t.Context(),
		nextChart(t, kubetest.HookJob("both", "pre-upgrade,post-upgrade")+ending("Complete")), Options{})

	kubetest.Must(t, err)
	kubetest.WantText(t, outcomes(hooks), "[both:Succeeded both:Succeeded]")
	first := hooks[0]
	if first.Kind != "Job" || len(first.Events) != 2 ||
		first.Ended.Before(first.Started) || hooks[1].Started.Before(first.Ended) {
		t.Errorf("hooks: %+v", hooks)
	}
	hooks, err = client.Rollback(t.Context(), 1, Options{Wait: true})
	kubetest.Must(t, err)
	kubetest.WantText(t, outcomes(hooks), "[undo:Succeeded]")
	kubetest.WantText(t, storedSettings(server), "old 5")

	// A second release finds the CRD there, and so must leave it.
	other, err := NewClient(server.Config(), "other", "shop", nil)
	kubetest.Must(t, err)
	other.Guard(nil)
	_, err = other.Install(t.Context(), localChart(t, "1.0.0",
		files{"crds/all.yaml": kubetest.WidgetCRD + "---\n" + strings.Replace(kubetest.WidgetCRD, "widgets", "gears", 1)}),
		Options{})

	kubetest.Must(t, err)
	kubetest.Must(t, other.Uninstall(t.Context()))
	if held := fmt.Sprint(server.Held()); !strings.Contains(held, "widgets") || strings.Contains(held, "gears") {
		t.Errorf("after the second release's removal: %s", held)
	}

	kubetest.Must(t, client.Uninstall(t.Context()))
	kubetest.Must(t, client.Uninstall(t.Context()))
	kubetest.WantText(t, server.Held(), "[]")
	exists, err = client.Exists()
	kubetest.WantText(t, fmt.Sprint(exists, err), "false <nil>")
	_, err = client.Upgrade(t.Context(), nextChart(t, ""), Options{})
	wantBlame(t, err, nil)
}

func wantBlame(t *testing.T, err, want error) {
	t.Helper()
	if err == nil {
		t.Fatal("no error")
	}
	for _, sentinel := range []error{deploy.ErrRejected, deploy.ErrTimedOut} {
		if errors.Is(err, sentinel) != errors.Is(want, sentinel) {
			t.Errorf("got %q, want blame %v", err, want)
		}
	}
}

func TestBlameForARefusedPatch(t *testing.T) {
	for _, test := range []struct {
		code    int
		message string
		want    error
	}{
		{422, "spec.selector: field is immutable", deploy.ErrRejected},
		{403, "exceeded quota: compute", deploy.ErrRejected},
		{503, `admission webhook "w" denied the request: no`, deploy.ErrRejected},
		{500, `failed calling webhook "w": context deadline exceeded`, deploy.ErrRejected},
		{500, "etcdserver: request timed out", nil},
		{503, "apiserver is shutting down", nil},
		{403, `User "ci" cannot patch resource "configmaps"`, nil},
		{0, "EOF", nil},
	} {
		t.Run(test.message, func(t *testing.T) {
			server, client := installed(t, nil)
			server.On(http.MethodPatch, "/settings", func(w http.ResponseWriter) bool {
				if test.code == 0 {
					panic(http.ErrAbortHandler)
				}
				return kubetest.Refuse(w, test.code, "", test.message)
			})
			_, err := client.Upgrade(t.Context(), nextChart(t, ""), Options{})
			kubetest.WantError(t, err, test.message)
			wantBlame(t, err, test.want)
		})
	}
}

func TestBlameForAnAnswerThatIsNoStatus(t *testing.T) {
	withCode := func(code int) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) { http.Error(w, "from a proxy", code) }
	}
	for name, answer := range map[string]func(http.ResponseWriter){
		"401": withCode(401), "500": withCode(500), "502": withCode(502), "503": withCode(503), "504": withCode(504),
		"cut short": func(w http.ResponseWriter) { w.Header().Set("Content-Length", "100") },
	} {
		// Helm keeps the type of a failed creation, and turns a failed patch into text.
		for method, path := range map[string]string{http.MethodPatch: "/settings", http.MethodPost: "/pods"} {
			t.Run(name+" "+method, func(t *testing.T) {
				server, client := installed(t, nil)
				server.On(method, path, func(w http.ResponseWriter) bool {
					answer(w)
					return true
				})
				_, err := client.Upgrade(t.Context(), nextChart(t, unreadyPod), Options{})
				wantBlame(t, err, nil)
			})
		}
	}
}

func TestAStandInThatCannotBeMadeIsNotTheChartsFault(t *testing.T) {
	_, client := installed(t, nil)
	client.ProvideKinds = func(context.Context, []*unstructured.Unstructured) (bool, error) {
		return false, errors.New("no stand-in")
	}
	_, err := client.Upgrade(t.Context(), nextChart(t, ""), Options{})
	kubetest.WantError(t, err, "no stand-in")
	wantBlame(t, err, nil)
}

func TestOnlyTheAPIsThatAChartInsistsOnAreProvided(t *testing.T) {
	_, client := installed(t, nil)
	next := nextChart(t, `
{{- if not (.Capabilities.APIVersions.Has "monitoring.test/v1") }}{{ fail "install monitoring first" }}{{ end }}
{apiVersion: monitoring.test/v1, kind: Monitor, metadata: {name: web}}
---
{{- if .Capabilities.APIVersions.Has "route.test/v1/Route" }}
{apiVersion: route.test/v1, kind: Route, metadata: {name: web}}
{{- end }}`)
	var asked []string
	client.ProvideKinds = func(_ context.Context, objects []*unstructured.Unstructured) (bool, error) {
		for _, object := range objects {
			asked = append(asked, object.GetKind())
		}
		return false, nil
	}
	_, err := (&Deployer{Client: client, installed: true}).Apply(t.Context(), next)
	wantBlame(t, err, deploy.ErrRejected)
	kubetest.WantText(t, asked, "[Monitor]")
}

const unreadyPod = "apiVersion: v1\nkind: Pod\nmetadata: {name: stuck}"

func TestBlameForAChart(t *testing.T) {
	const short = 50 * time.Millisecond
	for _, test := range []struct {
		template, message, hooks string
		timeout                  time.Duration
		want                     error
	}{
		{`{{ fail "connection refused, timed out" }}`, "connection refused, timed out", "[]", 0, deploy.ErrRejected},
		{"apiVersion: v1\nkind: Nonsense\nmetadata: {name: x}", "Nonsense", "[]", 0, deploy.ErrRejected},
		{kubetest.HookJob("migrate", "pre-upgrade") + ending("Failed"), "job migrate failed: Because",
			"[migrate:Failed]", 0, deploy.ErrRejected},
		{kubetest.HookJob("migrate", "pre-upgrade"), "waiting for hook Job/migrate",
			"[migrate:Failed]", short, deploy.ErrTimedOut},
		{unreadyPod, "waiting for the release to be ready", "[]", short, deploy.ErrTimedOut},
	} {
		t.Run(test.message, func(t *testing.T) {
			_, client := installed(t, nil)
			hooks, err := client.Upgrade(t.Context(), nextChart(t, test.template),
				Options{Wait: true, Timeout: test.timeout})

			kubetest.WantError(t, err, test.message)
			wantBlame(t, err, test.want)
			kubetest.WantText(t, outcomes(hooks), test.hooks)
		})
	}
}

func TestAServerThatDiesInTheWaitIsNotTheChartsFault(t *testing.T) {
	server, client := installed(t, nil)
	client.log = func(line string) {
		if strings.HasPrefix(line, "beginning wait") {
			server.Stop()
		}
	}
	_, err := client.Upgrade(t.Context(), nextChart(t, unreadyPod),
		Options{Wait: true, Timeout: 50 * time.Millisecond})

	kubetest.WantError(t, err, "does not answer")
	wantBlame(t, err, nil)
}

func TestCancellationStopsTheUpgrade(t *testing.T) {
	server, client := installed(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.On(http.MethodGet, "/jobs", func(http.ResponseWriter) bool { cancel(); return false })
	hooks, err := client.Upgrade(ctx, nextChart(t, kubetest.HookJob("migrate", "pre-upgrade")),
		Options{Timeout: time.Hour})

	if !errors.Is(err, context.Canceled) || len(hooks) != 1 {
		t.Fatalf("got %v and hooks %v", err, hooks)
	}
	wantBlame(t, err, nil)
	giveUp := time.Now().Add(time.Minute)
	for status := ""; status != "failed"; time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("the revision stays %s", status)
		}
		status = server.Object("/api/v1/namespaces/shop/secrets/sh.helm.release.v1.web.v2").GetLabels()["status"]
	}
	kubetest.WantText(t, storedSettings(server), "old 5")

	before := server.Written()
	_, err = client.Upgrade(ctx, nextChart(t, ""), Options{})
	wantBlame(t, err, nil)
	kubetest.WantText(t, server.Written(), fmt.Sprint(before))
}

func storedSettings(server *kubetest.Server) string {
	stored := server.Object("/api/v1/namespaces/shop/configmaps/settings")
	values, _, _ := unstructured.NestedString(stored.Object, "data", "values")
	return values
}
