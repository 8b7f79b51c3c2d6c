// Package argv splits an agent's command line into options and other words.
package argv

import (
	"slices"
	"strings"
)

// Arg is one option with its value, or one other word.
type Arg struct {
	// Name is empty for a word that is not an option.
	Name, Value string
	// Words are as they were typed.
	Words []string
}

// Split knows which options take a value from valued, a list parted by spaces.
// Everything from "--" on is one nameless Arg with no Value.
func Split(args []string, valued string) []Arg {
	names := strings.Fields(valued)
	var split []Arg
	for i := 0; i < len(args); i++ {
		word := args[i]
		arg := Arg{Name: word, Words: []string{word}}
		switch {
		case word == "--":
			return append(split, Arg{Words: args[i:]})
		case len(word) < 2 || word[0] != '-':
			arg.Name, arg.Value = "", word
		case slices.Contains(names, word) && i+1 < len(args):
			i++
			arg.Value, arg.Words = args[i], []string{word, args[i]}
		case word[1] == '-':
			arg.Name, arg.Value, _ = strings.Cut(word, "=")
		case slices.Contains(names, word[:2]):
			arg.Name, arg.Value = word[:2], strings.TrimPrefix(word[2:], "=")
		}
		split = append(split, arg)
	}
	return split
}
