package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/suggest"
)

// JourneyStep is one request of a journey. Its text may refer to ${{ id }}, which is new in each round, and to what
// an earlier step captured.
type JourneyStep struct {
	Name string `yaml:"name"`
	// Once marks a step that makes the session. Such steps come first, and later rounds leave them out.
	Once    bool               `yaml:"once"`
	Method  string             `yaml:"method"`
	Path    string             `yaml:"path"`
	Headers map[string]string  `yaml:"headers"`
	Body    string             `yaml:"body"`
	Expect  Expect             `yaml:"expect"`
	Capture map[string]Capture `yaml:"capture"`
}

func (JourneyStep) shortField() string { return "path" }

// Capture takes a value from one header, cookie or JSON field of a response, or else from its whole body.
type Capture struct {
	Header string `yaml:"header"`
	Cookie string `yaml:"cookie"`
	JSON   string `yaml:"json"`
	// Matches narrows the value to its first group.
	Matches *regexp.Regexp `yaml:"matches"`
}

const (
	defaultUsers = 8
	mostSteps    = 100
)

var captureName = regexp.MustCompile(`^[\w-]+$`)

func (s *Stream) completeJourney() {
	for i := range s.Journey {
		step := &s.Journey[i]
		step.Method = strings.ToUpper(cmp.Or(step.Method, http.MethodGet))
		step.Name = cmp.Or(step.Name, fmt.Sprintf("step %d", i+1))
		s.Users = cmp.Or(s.Users, defaultUsers)
	}
}

func (c *checker) journey(path string, s Stream) {
	c.require(s.Users == 0 || len(s.Journey) > 0, path+".users", "users need a journey to take")
	if len(s.Journey) == 0 {
		return
	}
	c.require(len(s.Journey) <= mostSteps, path+".journey", "a journey can have %d steps at most", mostSteps)
	hasOwnRequest := s.Body+string(s.Hex) != "" || len(s.Expect.Status)+len(s.Expect.Headers) > 0 ||
		s.Expect.Body.Pattern() != nil || s.Target.Path != "/"
	c.require(!hasOwnRequest, path+".journey", "in a journey, each step has its own path, body and expect")
	c.require(s.Rate.Pace().Count(c.leg.Timing.Baseline) >= float64(s.Users*len(s.Journey)), path+".journey",
		"the baseline would end before each user had taken every step; raise the rate, or timing.baseline")
	known := []string{idVar}
	for i, step := range s.Journey {
		at := fmt.Sprintf("%s.journey[%d]", path, i)
		c.journeyStep(at, step, known)
		for _, name := range slices.Sorted(maps.Keys(step.Capture)) {
			from := step.Capture[name]
			_, isVariable := c.leg.Vars[name]
			c.require(captureName.MatchString(name) && name != idVar && !isVariable, at+".capture",
				"%q cannot name a captured value; use letters, digits and dashes, and no variable's name", name)
			c.require(count(from.Header != "", from.Cookie != "", from.JSON != "") <= 1, at+".capture."+name,
				"a capture takes one of header, cookie and json")
			known = append(known, name)
		}
	}
}

func (c *checker) journeyStep(path string, step JourneyStep, known []string) {
	c.require(strings.HasPrefix(step.Path, "/") || strings.HasPrefix(step.Path, "${{"), path,
		"a step needs a path, such as /basket")
	c.text(path+".expect.body", step.Expect.Body)
	texts := slices.AppendSeq([]string{step.Path, step.Body, step.Expect.Body.source()}, maps.Values(step.Headers))
	for _, text := range step.Expect.Headers {
		texts = append(texts, text.source())
	}
	for _, match := range reference.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
		c.require(slices.Contains(known, match[1]), path, "no variable or earlier step gives %q; %s",
			match[1], suggest.Instead(match[1], known))
	}
}

// source is the text as it was written.
func (t Text) source() string {
	if t.Matches != nil {
		return t.Matches.String()
	}
	return *cmp.Or(t.Contains, t.Equals, new(""))
}
