package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/results"
)

const (
	// roundID names the value that is new in each round.
	roundID = "id"
	// mostWrongRounds is how many rounds in a row a user bears wrong answers before starting afresh.
	mostWrongRounds = 2
)

// refusals are the statuses by which servers send a user to log in. Laravel has 419, and IIS 440.
var refusals = []int{
	http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusUnauthorized, http.StatusForbidden,
	419, 440,
}

// journey gives each of a stream's scheduled requests to a user, as that user's next step.
type journey struct {
	stream Stream
	client *client
	base   *url.URL
	// roundStart is the index of the first step that is repeated.
	roundStart int
	crowd      crowd
	rounds     atomic.Uint64
}

func newJourney(stream Stream, c *client) (*journey, error) {
	j := &journey{stream: stream, client: c}
	j.base, _ = parseURL(stream.URL) // The client has checked it.
	j.stream.Header = canonical(stream.Header)
	j.roundStart = slices.IndexFunc(stream.Journey, func(step Step) bool { return !step.Once })
	if err := j.validate(); err != nil {
		return nil, err
	}
	c.classifier.bodyNeeded = maxBodyKept
	for range max(1, stream.Users) {
		j.crowd.put(newUser(false))
	}
	return j, nil
}

// validate tries each step with a stand-in for every value.
func (j *journey) validate() error {
	s := j.stream
	switch {
	case s.Hold > 0 || len(s.Variants) > 0 || !slices.Contains([]string{"", protocolHTTP1, protocolHTTP2}, s.Protocol):
		return errors.New("a journey is made of its own HTTP requests, none of them held")
	case j.roundStart < 0 || slices.ContainsFunc(s.Journey[j.roundStart:], func(step Step) bool { return step.Once }):
		return errors.New("a journey must end in steps that are repeated, after all that are taken once")
	}
	standIns := values{roundID: "x"}
	for _, step := range s.Journey {
		_, expect, err := j.prepare(step, standIns)
		if err = cmp.Or(err, expect.validate()); err != nil {
			return fmt.Errorf("step %q: %w", step.Name, err)
		}
		for _, capture := range step.Captures {
			standIns[capture.Name] = "x"
		}
	}
	return nil
}

func (j *journey) prepare(step Step, captured values) (*http.Request, Expect, error) {
	variant, err := captured.fillRequest(step.Variant, j.stream.Header)
	if err != nil {
		return nil, Expect{}, err
	}
	target, err := j.stream.target(originOf(j.base)+variant.URI, variant)
	if err != nil {
		return nil, Expect{}, err
	}
	request, _ := target.Request() // target has tried it
	expect, err := captured.fillExpect(step.Expect)
	return request, expect, err
}

// takeStep completes a sample that has its place in the schedule.
func (j *journey) takeStep(ctx context.Context, sample *results.Sample) Socket {
	u := j.crowd.take()
	defer j.crowd.put(u)
	if u.next == 0 || u.next == j.roundStart {
		u.captured[roundID] = fmt.Sprintf("%x-%d-x", j.client.idPrefix[:4], j.rounds.Add(1))
	}
	step := j.stream.Journey[u.next]
	a := &attempt{sample: *sample}
	j.send(ctx, a, step, u)
	*sample = a.sample
	if sample.Class != results.OK {
		sample.Failure.Detail = clip(step.Name + ": " + sample.Failure.Detail)
	}
	j.advance(u, sample)
	return a.socket
}

func (j *journey) send(ctx context.Context, a *attempt, step Step, u *user) {
	request, expect, err := j.prepare(step, u.captured)
	if err != nil {
		markUnsent(&a.sample, results.CannotStart, err.Error())
		return
	}
	sent := u.jar.Cookies(inJar(request))
	for _, cookie := range sent {
		request.AddCookie(cookie)
	}
	a.request = request
	var result vegeta.Result
	if response, err := j.client.send(ctx, a); err == nil {
		defer response.Body.Close()
		result = vegeta.Result{Code: uint16(response.StatusCode), Headers: response.Header, Body: a.response.body}
	}
	ofStep := j.client.classifier
	ofStep.expect = expect
	j.client.classifyBy(&ofStep, a, &result)
	j.keep(a, step, u, &result)
	hadSession := len(sent) > 0 || step.sendsCapturedHeader()
	isWrongStatus := a.sample.Class == results.Unattributed && a.sample.Failure.Kind == results.WrongStatus
	if hadSession && isWrongStatus && slices.Contains(refusals, a.sample.Status) {
		a.sample.Failure.Kind = results.SessionRefused
	}
}

// keep takes cookies and values from a response. It reads a failed one too, since the start of that is recorded.
func (j *journey) keep(a *attempt, step Step, u *user, result *vegeta.Result) {
	cookies := (&http.Response{Header: a.response.header}).Cookies()
	for _, cookie := range cookies {
		j.learn(cookie.Value)
	}
	u.keepCookies(a.request, cookies)
	if len(step.Captures) == 0 {
		return
	}
	body, _ := decodedBody(result, a.response.partial, maxBodyKept) // One that does not decode is searched as it came.
	cookies = append(u.jar.Cookies(inJar(a.request)), cookies...)
	for _, capture := range step.Captures {
		value := capture.find(a.response.header, cookies, body)
		j.learn(value)
		u.captured[capture.Name] = value
		if value == "" && a.sample.Class == results.OK {
			a.sample.Class, a.sample.Failure = results.Unattributed, capture.missing()
			a.sample.Failure.RequestID = j.client.requestID(a)
		}
	}
}

func (j *journey) learn(secret string) {
	if secret != "" && j.stream.Learn != nil {
		j.stream.Learn(secret)
	}
}

// advance keeps a session through any failure that a user would retry, so that its loss can still show.
func (j *journey) advance(u *user, ended *results.Sample) {
	isWrong := ended.Class == results.Unattributed && ended.Status < http.StatusInternalServerError &&
		ended.Status != http.StatusTooManyRequests
	if isWrong {
		u.wrongRounds++
	}
	switch {
	case ended.Class == results.OK && u.next+1 < len(j.stream.Journey):
		u.next++
	case ended.Class == results.OK:
		u.next, u.wrongRounds = j.roundStart, 0
	case u.next < j.roundStart, ended.Failure.Kind == results.SessionRefused, u.wrongRounds >= mostWrongRounds:
		*u = *newUser(u.extra)
	default:
		u.next = j.roundStart
	}
}
