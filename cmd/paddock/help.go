package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// tasks lists the verbs as the help shows them. One that is in no list goes under the last.
var tasks = [...]struct{ title, verbs string }{
	{"The first day", "run watch diff undo init doctor"},
	{"Refusals and answers", "questions allow deny why log proposals"},
	{"Policy", "plan trust probe export"},
	{"Running sandboxes", "ps attach exec checkpoint stop"},
	{"Teams and automation", "delegate turn gate"},
	{"For agents, inside a sandbox", "propose hook"},
	{"Upkeep", "state"},
}

// addByTask adds the verbs to root in groups.
func addByTask(root *cobra.Command, commands []*cobra.Command) {
	cobra.EnableCommandSorting = false
	for _, task := range tasks {
		root.AddGroup(&cobra.Group{ID: task.title, Title: task.title + ":"})
		for name := range strings.FieldsSeq(task.verbs) {
			if at := slices.IndexFunc(commands, func(c *cobra.Command) bool { return c.Name() == name }); at >= 0 {
				commands[at].GroupID = task.title
				root.AddCommand(commands[at])
			}
		}
	}
	last := tasks[len(tasks)-1].title
	for _, command := range commands {
		if command.GroupID == "" {
			command.GroupID = last
			root.AddCommand(command)
		}
	}
	root.SetHelpCommandGroupID(last)
	root.SetCompletionCommandGroupID(last)
}
