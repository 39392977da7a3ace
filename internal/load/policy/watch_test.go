package policy

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	var object T
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return &object
}

// blocksWith returns what some policies, named p0 and onwards, do to a client of one Service.
func blocksWith(t *testing.T, specs ...string) []Block {
	objects := []runtime.Object{
		parse[corev1.Namespace](t, `metadata: {name: shop, labels: {team: shop}}`),
		parse[corev1.Service](t, `{metadata: {name: web, namespace: shop},
  spec: {selector: {app: web}, ports: [{name: www, port: 80, targetPort: http}]}}`),
		parse[corev1.Pod](t, `{metadata: {name: web-1, namespace: shop, labels: {app: web}},
  spec: {containers: [{name: app, ports: [{name: http, containerPort: 8080}]}]},
  status: {podIP: 10.0.0.2, conditions: [{type: Ready, status: "True"}]}}`),
	}
	for i, spec := range specs {
		text := fmt.Sprintf(`{metadata: {name: p%d, namespace: shop}, spec: {%s}}`, i, spec)
		objects = append(objects, parse[networkingv1.NetworkPolicy](t, text))
	}
	client := parse[corev1.Pod](t, `{metadata: {namespace: shop, labels: {a: b}}, status: {podIP: 10.0.0.1}}`)
	watch, err := Start(t.Context(), fake.NewClientset(objects...), client, []Target{{"shop", "web", "80"}})
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Stop()
	return watch.Blocks()
}

const (
	in  = "policyTypes: [Ingress], podSelector: {matchLabels: {app: web}}"
	out = "policyTypes: [Egress]"
)

func TestPoliciesThatLetTheLoadThrough(t *testing.T) {
	for _, specs := range [][]string{
		nil,
		{"policyTypes: [Ingress], podSelector: {matchLabels: {app: database}}"},
		{in, in + ", ingress: [{}]"},
		{in + ", ingress: [{ports: [{port: http}]}]"},
		{in + ", ingress: [{ports: [{port: 8000, endPort: 9000}], from: [{podSelector: {}}]}]"},
		{in + ", ingress: [{from: [{namespaceSelector: {matchLabels: {team: shop}}, podSelector: {matchLabels: {a: b}}}]}]"},
		{in + ", ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]"},
		{out + ", egress: [{to: [{podSelector: {}}]}, {ports: [{port: 53, protocol: UDP}]}]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if blocks := blocksWith(t, specs...); blocks != nil {
				t.Errorf("%q: got %+v", specs, blocks)
			}
		})
	}
}

func TestPoliciesThatBlockTheLoad(t *testing.T) {
	for want, specs := range map[string][]string{
		"p0 false no policy admits any client to port 8080": {in + ", ingress: [{ports: [{port: 80}]}]"},
		"p0 false no policy admits":                         {in + ", ingress: [{ports: [{port: 8080, protocol: UDP}]}]"},
		`p1 true label the load's pod as a client, with ` + "`" + `agents: {labels: {"role":"client","tier":"front"}}`: {
			in, in + `, ingress: [{from: [{namespaceSelector: {matchLabels: {team: edge}}}, {podSelector:
  {matchLabels: {role: client}, matchExpressions: [{key: tier, operator: In, values: [front, back]}]}}]}]`,
		},
		"p0 true it admits only namespaces with team=edge": {
			in + ", ingress: [{from: [{namespaceSelector: {matchLabels: {team: edge}}, podSelector: {}}]}]",
		},
		"p0 true it admits only addresses in 10.0.0.0/8": {
			in + ", ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.0.0.0/24]}}]}]",
		},
		"p0 true it lets no pod out to port 53": {out + ", egress: [{to: [{podSelector: {}}]}]"},
		"p0 true label the load's pod":          {out, out + ", podSelector: {matchLabels: {role: client}}, egress: [{}]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			blocks := blocksWith(t, specs...)
			if len(blocks) != 1 {
				t.Fatalf("%q: got %+v", specs, blocks)
			}
			got := fmt.Sprintf("%s %t %s", blocks[0].Policy, blocks[0].AdmitsOthers, blocks[0].Advice)
			if !strings.HasPrefix(got, want) || blocks[0].Service != "web" {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
