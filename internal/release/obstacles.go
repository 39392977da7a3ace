package release

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Obstacles are the parts of the cluster that did not answer a Helm action. They are seen on the wire, because Helm
// flattens its errors into text, where a chart can say anything.
type Obstacles struct {
	// APIServer is true if a request got no answer, or one that said that the server could not serve.
	APIServer bool
	// Webhooks are the Services, as namespace/name, that the API server called in vain.
	Webhooks []string
}

// WithObstacles runs act with a client for the same release, and returns what its requests met.
func (c *Client) WithObstacles(act func(*Client) error) (Obstacles, error) {
	var log obstacleLog
	watched := *c
	watched.config = rest.CopyConfig(c.config)
	watched.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return obstacleTransport{&log, next} })
	if c.ledger != nil {
		// The guard looks before each write, so its request may be the only one to meet an outage.
		api, err := NewObjects(watched.config, c.namespace)
		if err != nil {
			return Obstacles{}, err
		}
		watched.ledger = &ledger{api: api, ledgerBook: c.ledger.ledgerBook}
	}
	err := act(&watched)

	log.mu.Lock()
	defer log.mu.Unlock()
	return log.seen, err
}

type obstacleLog struct {
	mu   sync.Mutex
	seen Obstacles
}

func (l *obstacleLog) noteAPIServer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen.APIServer = true
}

func (l *obstacleLog) noteWebhook(service string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.seen.Webhooks, service) {
		l.seen.Webhooks = append(l.seen.Webhooks, service)
	}
}

// failedWebhookCall finds the Service of an admission or conversion webhook. A Status has no field for it.
var failedWebhookCall = regexp.MustCompile(
	`(?:failed calling webhook|conversion webhook for) .*Post "https://([-a-z0-9]+)\.([-a-z0-9]+)\.svc\b`)

type obstacleTransport struct {
	log  *obstacleLog
	next http.RoundTripper
}

func (t obstacleTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		t.log.noteAPIServer()
		return nil, err
	}
	if response.StatusCode < http.StatusInternalServerError {
		return response, nil
	}
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	if err != nil {
		t.log.noteAPIServer()
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))

	var status metav1.Status
	// An answer that is no Status is judged by its code alone.
	_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(body, nil, &status)
	call := failedWebhookCall.FindStringSubmatch(status.Message)
	switch {
	case containsAny(status.Message, webhookDenied):
		// A webhook that answered is no obstacle, whatever code it chose.
	case call != nil:
		t.log.noteWebhook(call[2] + "/" + call[1])
	case isOutage(response.StatusCode, status.Message):
		t.log.noteAPIServer()
	}
	return response, nil
}
