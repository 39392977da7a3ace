package apply

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// ErrClash means that a write was held back, because it would have harmed what the run did not make.
var ErrClash = errors.New("a clash on the cluster")

// Guard copies a configuration, so that its clients record what they create and change only what is the run's.
// It works on the wire because Helm patches and deletes by name, in calls that cannot be replaced one by one.
// A nil ledger guards nothing.
func (l *Ledger) Guard(config *rest.Config, forHelm bool) *rest.Config {
	config = rest.CopyConfig(config)
	if l == nil {
		return config
	}
	config.ContentType = runtime.ContentTypeJSON
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return guardTransport{l, forHelm, next} })
	return config
}

type guardTransport struct {
	ledger  *Ledger
	forHelm bool
	next    http.RoundTripper
}

func (t guardTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
		return t.next.RoundTrip(request)
	}
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		body, err = io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
	}
	at, err := parseAddress(strings.TrimPrefix(request.URL.Path, t.ledger.api.basePath()))
	if err != nil {
		return nil, err
	}
	if request.Method == http.MethodPost {
		return t.post(request, at, body)
	}
	return t.change(request, at, body)
}

// post needs no claim, since the server refuses to create what exists. Helm counts on that answer for crds/.
func (t guardTransport) post(request *http.Request, at address, body []byte) (*http.Response, error) {
	var sent metav1.PartialObjectMetadata
	if err := json.Unmarshal(body, &sent); err != nil {
		return nil, err
	}
	at.Name = sent.Name
	absent := false
	if at.Name != "" {
		existing, err := t.ledger.look(request.Context(), at)
		absent = existing == nil && err == nil
	}
	return t.create(withBody(request, body), at, absent)
}

// create records the new object. If that is known to be absent, it is announced first, as the answer may be lost.
func (t guardTransport) create(request *http.Request, at address, absent bool) (*http.Response, error) {
	query := request.URL.Query()
	made := creation{At: at, Manager: cmp.Or(query.Get("fieldManager"), fieldManager), ByHelm: t.forHelm}
	query.Set("fieldManager", made.Manager)
	request.URL.RawQuery = query.Encode()
	if absent {
		t.ledger.announce(made)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		return response, err
	}
	var object metav1.PartialObjectMetadata
	if response.StatusCode == http.StatusCreated {
		answer, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err := cmp.Or(err, json.Unmarshal(answer, &object)); err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(bytes.NewReader(answer))
		made.At.Name = object.Name
	}
	if absent || object.UID != "" {
		t.ledger.answer(made, object.UID)
	}
	return response, nil
}

// change sends a patch, an update or a deletion that can only reach the object that was claimed.
// If another has taken its place in between, that one is claimed in turn.
func (t guardTransport) change(request *http.Request, at address, body []byte) (*http.Response, error) {
	ctx := request.Context()
	claimed, err := t.ledger.claim(ctx, at)
	for err == nil {
		var response *http.Response
		response, err = t.sendTo(claimed, request, at, body)
		if err != nil {
			break
		}
		if response.StatusCode != http.StatusConflict && response.StatusCode != http.StatusUnprocessableEntity {
			return response, nil
		}
		before := uidOf(claimed)
		claimed, err = t.ledger.claim(ctx, at)
		if err == nil && uidOf(claimed) == before {
			return response, nil
		}
		response.Body.Close()
	}
	return nil, err
}

// uidOf gives an absent object a UID that none has.
func uidOf(object *metav1.PartialObjectMetadata) types.UID {
	if object == nil {
		return "absent"
	}
	return object.UID
}

func (t guardTransport) sendTo(
	claimed *metav1.PartialObjectMetadata, request *http.Request, at address, body []byte,
) (_ *http.Response, err error) {
	uid, patchType := string(uidOf(claimed)), types.PatchType(request.Header.Get("Content-Type"))
	switch {
	case patchType == types.ApplyPatchType && claimed == nil:
		// The server ignores the version when it creates, and otherwise finds it stale.
		body, err = withField(body, "metadata", "resourceVersion", "1")
		if err != nil {
			return nil, err
		}
		return t.create(withBody(request, body), at, true)
	case request.Method == http.MethodDelete:
		if err := t.ledger.checkUnused(request.Context(), at, uidOf(claimed)); err != nil {
			return nil, err
		}
		body, err = withField(body, "preconditions", "uid", uid)
	case patchType == types.JSONPatchType:
		body, err = withUIDTest(body, uid)
	default:
		body, err = withField(body, "metadata", "uid", uid)
	}
	if err != nil {
		return nil, err
	}
	return t.next.RoundTrip(withBody(request, body))
}

func withBody(request *http.Request, body []byte) *http.Request {
	request = request.Clone(request.Context())
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return request
}

// withField sets outer.inner in a JSON object, and leaves every other value as it was written.
func withField(body []byte, outer, inner, value string) (_ []byte, err error) {
	var whole, part map[string]json.RawMessage
	err = json.Unmarshal(body, &whole)
	if err != nil || whole == nil {
		return nil, errors.New("it is not a JSON object")
	}
	given := whole[outer]
	if given != nil && json.Unmarshal(given, &part) != nil {
		return nil, fmt.Errorf("its %s is not an object", outer)
	}
	if part == nil {
		part = map[string]json.RawMessage{}
	}
	part[inner] = fmt.Appendf(nil, "%q", value)
	whole[outer], err = json.Marshal(part)
	if err != nil {
		return nil, err
	}
	return json.Marshal(whole)
}

func withUIDTest(patch []byte, uid string) ([]byte, error) {
	var operations []json.RawMessage
	if err := json.Unmarshal(patch, &operations); err != nil {
		return nil, errors.New("it is not a list of operations")
	}
	test := fmt.Appendf(nil, `{"op":"test","path":"/metadata/uid","value":%q}`, uid)
	return json.Marshal(slices.Insert(operations, 0, test))
}
