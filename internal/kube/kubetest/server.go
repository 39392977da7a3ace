// Package kubetest has a fake API server for tests, manifests to send to it, and checks that those tests share.
package kubetest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/internal/helmvalues"
)

type fields = map[string]any

var servedKinds = map[string][]string{
	"/api/v1":                       {"ConfigMap", "Secret", "Pod"},
	"/apis/batch/v1":                {"Job"},
	"/apis/apiextensions.k8s.io/v1": {"CustomResourceDefinition"},
	"/apis/example.test/v1":         {"Widget"},
}

// Server stores objects as they are sent, status included, so that Helm's real client can run.
type Server struct {
	server    *httptest.Server
	mu        sync.Mutex
	objects   map[string]*unstructured.Unstructured
	writes    []string
	intercept func(http.ResponseWriter, *http.Request) bool
}

// NewServer starts a server on loopback, which stops when the test ends.
func NewServer(t interface{ Cleanup(func()) }) *Server {
	s := &Server{objects: map[string]*unstructured.Unstructured{}}
	s.server = httptest.NewServer(s)
	t.Cleanup(s.Stop)
	return s
}

// Stop closes the server and its connections at once.
func (s *Server) Stop() { s.server.Config.Close() }

// Config returns a configuration that reaches the server.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.server.URL, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
}

// On answers matching requests with handle, unless that returns false.
func (s *Server) On(method, suffix string, handle func(http.ResponseWriter) bool) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == method && strings.HasSuffix(r.URL.Path, suffix) && handle(w)
	})
}

// Intercept shows every request to handle, which returns true if it has answered. It replaces the last such function.
func (s *Server) Intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = handle
}

// Object returns a copy of what is stored at a URL's path.
func (s *Server) Object(at string) *unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[at].DeepCopy()
}

// Edit changes what is stored at a URL's path.
func (s *Server) Edit(at string, edit func(*unstructured.Unstructured)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(s.objects[at])
}

// Held lists the stored objects, but for Helm's own records.
func (s *Server) Held() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.objects)),
		func(key string) bool { return strings.Contains(key, "/secrets/") })
}

// Written lists the writes so far, each as METHOD NAME.
func (s *Server) Written() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

// Reply answers with JSON. It returns true, as a function for On must if it has answered.
func Reply(w http.ResponseWriter, code int, body any) bool {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
	return true
}

// Refuse replies with a Status.
func Refuse(w http.ResponseWriter, code int, reason, message string) bool {
	return Reply(w, code,
		fields{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}

func groupVersion(prefix string) schema.GroupVersion {
	version, _ := schema.ParseGroupVersion(strings.SplitN(prefix, "/", 3)[2])
	return version
}

func discoveryDocument(at string) any {
	var groups metav1.APIGroupList
	schemas := fields{}
	for prefix, kinds := range servedKinds {
		version := groupVersion(prefix)
		resources, operations := metav1.APIResourceList{GroupVersion: version.String()}, fields{}
		for _, kind := range kinds {
			resource := metav1.APIResource{
				Name:       strings.ToLower(kind) + "s",
				Kind:       kind,
				Namespaced: kind != "CustomResourceDefinition",
			}
			if kind == "ConfigMap" {
				resource.ShortNames = []string{"cm"}
			}
			resources.APIResources = append(resources.APIResources, resource)
			operations["/"+kind] = fields{"patch": fields{
				"x-kubernetes-group-version-kind": fields{"group": version.Group, "version": version.Version, "kind": kind},
				"parameters":                      []fields{{"name": "fieldValidation", "in": "query"}},
			}}
		}
		switch at {
		case prefix:
			return resources
		case "/openapi/v3" + prefix:
			return fields{"openapi": "3.0.0", "paths": operations}
		}
		schemas[prefix[1:]] = fields{"serverRelativeURL": "/openapi/v3" + prefix}
		if version.Group != "" {
			only := metav1.GroupVersionForDiscovery{GroupVersion: version.String(), Version: version.Version}
			groups.Groups = append(groups.Groups,
				metav1.APIGroup{Name: version.Group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
		}
	}
	return fields{
		"/version": fields{"major": "1", "minor": "33", "gitVersion": "v1.33.0"}, "/api": fields{"versions": []string{"v1"}},
		"/apis": groups, "/openapi/v3": fields{"paths": schemas},
	}[at]
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	intercept := s.intercept
	s.mu.Unlock()
	switch document := discoveryDocument(r.URL.Path); {
	case intercept != nil && intercept(w, r):
	case document != nil:
		Reply(w, http.StatusOK, document)
	case r.URL.Path == "/openapi/v2": // an empty document
	case r.URL.Query().Has("sendInitialEvents"):
		Refuse(w, http.StatusBadRequest, "BadRequest", "list first")
	case r.URL.Query().Has("watch"):
		w.Header().Set("Content-Type", "application/json")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	default:
		s.Store(w, r, body)
	}
}

// Store performs a request on the stored objects.
func (s *Server) Store(w http.ResponseWriter, r *http.Request, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key, sent := r.URL.Path, &unstructured.Unstructured{}
	_ = json.Unmarshal(body, &sent.Object)
	if r.Method == http.MethodPost {
		key += "/" + sent.GetName()
	}
	contentType := r.Header.Get("Content-Type")
	if r.Method != http.MethodGet {
		s.writes = append(s.writes, r.Method+" "+path.Base(key))
	}
	stored := s.objects[key]
	wantUID, guarded, _ := unstructured.NestedString(sent.Object, "preconditions", "uid")
	switch {
	case r.Method == http.MethodGet && stored == nil && s.list(w, r):
	case r.Method == http.MethodPost && stored != nil:
		Refuse(w, http.StatusConflict, "AlreadyExists", key+" already exists")
	case stored == nil && (r.Method == http.MethodPost || contentType == string(types.ApplyPatchType)):
		sent.SetUID(types.UID(fmt.Sprint("uid-", len(s.writes))))
		sent.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: r.URL.Query().Get("fieldManager")}})
		s.objects[key] = sent
		Reply(w, http.StatusCreated, sent.Object)
	case stored == nil:
		Refuse(w, http.StatusNotFound, "NotFound", key+" not found")
	case guarded && wantUID != string(stored.GetUID()):
		Refuse(w, http.StatusConflict, "Conflict", "another UID")
	default:
		stored.Object = helmvalues.Merge(stored.Object, sent.Object)
		if r.Method == http.MethodDelete {
			delete(s.objects, key)
			Reply(w, http.StatusOK, fields{"apiVersion": "v1", "kind": "Status", "status": "Success"})
			return
		}
		Reply(w, http.StatusOK, stored.Object)
	}
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) bool {
	listed := map[string][2]string{"secrets": {"v1", "SecretList"}, "jobs": {"batch/v1", "JobList"},
		"widgets": {"example.test/v1", "WidgetList"}}[path.Base(r.URL.Path)]
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if listed[0] == "" || err != nil {
		return false
	}
	name := strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
	items := []fields{}
	for key, object := range s.objects {
		everywhere := strings.Replace(path.Dir(key), "/namespaces/"+object.GetNamespace(), "", 1)
		inScope := path.Dir(key) == r.URL.Path || everywhere == r.URL.Path
		if inScope && selector.Matches(labels.Set(object.GetLabels())) && (name == "" || name == object.GetName()) {
			items = append(items, object.Object)
		}
	}
	return Reply(w, http.StatusOK,
		fields{"apiVersion": listed[0], "kind": listed[1], "metadata": fields{"resourceVersion": "1"}, "items": items})
}
