package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write docs/reference/commands.md")

func TestTheReferenceHasEveryCommandAndFlag(t *testing.T) {
	const path = "../../docs/reference/commands.md"
	var page strings.Builder
	page.WriteString("# Commands\n\n`make docs` writes this page from the source. " +
		"Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive.\n")
	commands := rootCommand().Commands()
	for i := 0; i < len(commands); i++ {
		command := commands[i]
		commands = slices.Insert(commands, i+1, command.Commands()...)
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n```text\n%s\n%s```\n",
			command.CommandPath(), command.Short, command.UseLine(), command.LocalFlags().FlagUsages())
	}
	if *update {
		must(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	if saved, err := os.ReadFile(path); err != nil || string(saved) != page.String() {
		t.Errorf("%s is out of date; run make docs (%v)", path, err)
	}
}
