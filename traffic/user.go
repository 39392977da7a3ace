package traffic

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"sync"
	"time"
)

// user is one visitor on a journey, who has at most one request under way.
type user struct {
	jar      *cookiejar.Jar
	captured values
	// next is the index of the step to take.
	next int
	// wrongRounds counts the rounds in a row that a wrong answer ended.
	wrongRounds int

	extra     bool
	idleSince time.Time
}

func newUser(extra bool) *user {
	jar, _ := cookiejar.New(nil) // It never fails.
	return &user{jar: jar, captured: values{}, extra: extra}
}

// inJar is where a request's cookies are kept. An app sets them for its public name and for HTTPS, while the load
// reaches it by its Service and mostly without TLS. Every request goes to the one target, so only the path counts.
func inJar(request *http.Request) *url.URL {
	return &url.URL{Scheme: "https", Host: "target", Path: request.URL.Path}
}

func (u *user) keepCookies(request *http.Request, cookies []*http.Cookie) {
	for _, cookie := range cookies {
		cookie.Domain = ""
	}
	u.jar.SetCookies(inJar(request), cookies)
}

// crowd holds the users who are between two requests. The regular ones take turns. While they are all waiting for
// answers, extra ones arrive, so that the schedule is kept.
type crowd struct {
	mu              sync.Mutex
	regular, extras []*user // the longest idle first
}

func (c *crowd) take() (u *user) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.extras = slices.DeleteFunc(c.extras, func(u *user) bool { return time.Since(u.idleSince) > extraLifetime })
	switch last := len(c.extras) - 1; {
	case len(c.regular) > 0:
		u, c.regular = c.regular[0], c.regular[1:]
	case last >= 0:
		u, c.extras = c.extras[last], c.extras[:last]
	default:
		u = newUser(true)
	}
	return u
}

func (c *crowd) put(u *user) {
	c.mu.Lock()
	defer c.mu.Unlock()
	u.idleSince = time.Now()
	if u.extra {
		c.extras = append(c.extras, u)
	} else {
		c.regular = append(c.regular, u)
	}
}
