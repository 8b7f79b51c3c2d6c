package history

import (
	"time"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// Host is what reading or undoing a journal needs to know beyond it.
type Host struct {
	Env environ.Env
	// Plan says what the project's sandboxes may write.
	Plan *policy.Plan
	// Writers lists the user's live sandboxes. Only undo calls it.
	Writers func() ([]Writer, error)
}

// Writer is a live sandbox.
type Writer struct {
	Name     string
	Started  time.Time
	CanWrite func(path string) bool
}

// git reads the objects of a git folder, and obeys nothing in it. long chooses SHA-256 ids.
func (v *view) git(h Host, gitDir string, long bool) (*gitread.Git, error) {
	// The run may have had a grant that the plan lacks.
	program, err := gitread.Find(h.Env, func(path string) bool { return v.root.below(path) != nil || gitread.Writable(h.Plan, path) })
	if err != nil {
		return nil, err
	}
	return gitread.Open(program, v.run.Dir, gitrepo.Checkout{GitDir: gitDir, CommonDir: gitDir, SHA256: long})
}
