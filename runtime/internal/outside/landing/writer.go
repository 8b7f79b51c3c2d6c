package landing

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// writer is who makes a change. Any program can call itself git, so all that git is permitted must
// be safe in the hands of another.
type writer struct {
	wire.Writer
	// command is what follows git's own options, or nil if the writer is not git.
	command []string
}

func writerOf(w wire.Writer) writer { return writer{w, gitCommand(w.Args)} }

func gitCommand(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	name := filepath.Base(args[0])
	if dashed, ok := strings.CutPrefix(name, "git-"); ok {
		return append([]string{dashed}, args[1:]...)
	}
	if name != "git" {
		return nil
	}
	for at := 1; at < len(args); at++ {
		switch arg := args[at]; {
		case slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}, arg):
			at++
		case !strings.HasPrefix(arg, "-"):
			return args[at:]
		}
	}
	return []string{""}
}

func (w writer) isGit() bool { return w.command != nil }

func (w writer) subcommand() string {
	if !w.isGit() {
		return ""
	}
	return w.command[0]
}

// checksOut reports whether git removes files in order to match a commit or its index. The others only delete.
func (w writer) checksOut() bool {
	switch w.subcommand() {
	case "", "rm", "mv":
		return false
	case "clean":
		parent := gitCommand(w.ParentArgs)
		return parent != nil && parent[0] == "stash"
	}
	return true
}

func (w writer) removesWorktree() bool {
	return w.subcommand() == "worktree" && len(w.command) > 1 && w.command[1] == "remove"
}
