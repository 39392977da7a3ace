package apply

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// creation is a request for an object that did not exist just before.
type creation struct {
	At      address
	Manager string
	ByHelm  bool
	UID     types.UID
}

// creations is the record of what a run has asked the server to create.
type creations struct {
	mu sync.Mutex
	// done is in order, and keeps the creations whose objects have been deleted since.
	done []creation
	// sent holds the requests with no answer, which the server may or may not have performed.
	sent []creation
}

func (c *creations) announce(request creation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent = append(c.sent, request)
}

// answer ends a request. An empty UID means that the server refused it.
func (c *creations) answer(request creation, uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.sent, request)
	if i >= 0 {
		c.sent = slices.Delete(c.sent, i, i+1)
	}
	if uid != "" {
		request.UID = uid
		c.done = append(c.done, request)
	}
}

func (c *creations) unanswered() []creation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.sent)
}

func (c *creations) completed() []creation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.done)
}

func (c *creations) madeAny(match func(creation) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.done, match)
}

func (c *creations) made(uid types.UID) bool {
	return c.madeAny(func(each creation) bool { return each.UID == uid })
}

func (c *creations) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.done, c.sent = nil, nil
}
