package helm

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// withObstacles runs act with a client for the same release, and returns what its requests met. The obstacles are
// seen on the wire, because Helm flattens its errors into text, where a chart can say anything.
func (c *Client) withObstacles(act func(*Client) error) (deploy.Obstacles, error) {
	var log obstacleLog
	config := rest.CopyConfig(c.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return obstacleTransport{&log, next} })
	watched, err := c.through(config)
	if err != nil {
		return deploy.Obstacles{}, err
	}
	err = act(watched)

	log.mu.Lock()
	defer log.mu.Unlock()
	return log.seen, err
}

type obstacleLog struct {
	mu   sync.Mutex
	seen deploy.Obstacles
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
	response, message, err := sendAndReadFailure(t.next, request)
	call := failedWebhookCall.FindStringSubmatch(message)
	switch {
	case err != nil:
		t.log.noteAPIServer()
	case response.StatusCode < http.StatusInternalServerError, strings.Contains(message, apply.WebhookDenied):
		// A refusal is no obstacle, and nor is a webhook that answered, whatever code it chose.
	case call != nil:
		t.log.noteWebhook(call[2] + "/" + call[1])
	case meansOutage(response.StatusCode, message):
		t.log.noteAPIServer()
	}
	return response, err
}
