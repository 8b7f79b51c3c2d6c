package launch

import (
	"context"
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// answerWiring tells the broker what git would obey in a work tree that the launch did not know of.
func (r *Run) answerWiring(_ context.Context, request *wire.Request, _ []*os.File) (_ wire.Answer, handled bool) {
	tree := request.WorkTree
	if tree == nil {
		return wire.Answer{}, false
	}
	wired, err := gitrepo.Wired(tree.Top, tree.DotGit, tree.Pointer, r.draft.Site.Dirs.Home, r.draft.Site.Env)
	return wire.Answer{Permitted: err == nil, Wired: wired}, true
}
