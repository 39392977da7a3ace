package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midflight-dev/midflight/internal/suggest"
)

// choice is the --output flag: one of a few words, the first by default.
type choice struct {
	value string
	words []string
}

func newChoice(words ...string) *choice { return &choice{words[0], words} }

func (c *choice) add(command *cobra.Command) {
	command.Flags().VarP(c, "output", "o", "the format: "+strings.Join(c.words, ", "))
	// The flag exists.
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp))
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "FORMAT" }

func (c *choice) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return errors.New(suggest.Instead(word, c.words))
	}
	c.value = word
	return nil
}
