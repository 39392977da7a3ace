package scenarios

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// planActions returns the steps that go before and after the move to a stop.
func (s stop) planActions(dir string, vars map[string]string) (before, after []Step) {
	for _, settings := range s.actions {
		before = append(before, planList(settings.prefix+"before", settings.Before, dir, vars)...)
		after = append(after, planList(settings.prefix+"after", settings.After, dir, vars)...)
	}
	return before, after
}

func (l *Leg) planChecks(vars map[string]string) []Step {
	checks := planList("checks.commands", l.Checks.Commands, l.dir, vars)
	for i, step := range checks {
		checks[i].Kind, checks[i].Title = Check, string(Check)+strings.TrimPrefix(step.Title, string(Command))
	}
	return checks
}

func planList(path string, actions []Action, dir string, vars map[string]string) (steps []Step) {
	for i, action := range actions {
		step := planAction(action, dir, vars)
		step.Path = fmt.Sprintf("%s[%d]", path, i)
		steps = append(steps, step)
	}
	return steps
}

// loginOrQuery matches what a title leaves out of a URL.
var loginOrQuery = regexp.MustCompile(`(://)[^/]*@|\?.*`)

func planAction(action Action, dir string, vars map[string]string) Step {
	step := Step{Dir: dir}
	switch {
	case action.Patch != nil:
		patch := *action.Patch
		patch.Object, patch.With = Expand(patch.Object, vars), Document(Expand(string(patch.With), vars))
		action.Patch = &patch
		step.Kind, step.Title = PatchOne, action.Patch.Object
	case len(action.Run) > 0:
		action.Run = expandAll(action.Run, vars)
		step.Kind, step.Title = Command, programName(action.Run)
	default:
		source := Expand(action.Apply, vars)
		action.Apply = within(dir, source)
		step.Kind, step.Title = Apply, loginOrQuery.ReplaceAllString(source, "$1")
	}
	step.Action, step.Title = action, string(step.Kind)+" "+cmp.Or(Expand(action.Name, vars), step.Title)
	return step
}

func expandAll(texts []string, vars map[string]string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = Expand(text, vars)
	}
	return out
}

// programName leaves out the arguments, since they may hold a credential and a title goes into the run directory.
func programName(command []string) string {
	name, _, _ := strings.Cut(strings.TrimSpace(command[0]), " ")
	return cmp.Or(name, "(nothing)")
}
