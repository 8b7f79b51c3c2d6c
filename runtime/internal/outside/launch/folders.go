package launch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// claimName registers the sandbox and makes its folders.
func (r *Run) claimName(context.Context) error {
	s := r.draft.Site
	use, err := s.Project.Use()
	if err != nil {
		return fmt.Errorf("cannot keep this project's state: %w\n  Set XDG_STATE_HOME to a folder that you can write", err)
	}
	r.use = use
	r.onRelease(use.Close)
	entry, err := s.Dirs.Claim(state.Record{
		Name: r.draft.Name, PID: os.Getpid(), Project: s.Project.Root, Role: r.Plan().Role, Program: strings.Join(s.Config.Command[:min(len(s.Config.Command), 1)], ""),
		Started: r.started, Team: r.Plan().Players(), Temp: r.draft.TempRoot,
	})
	if err != nil {
		return err
	}
	r.onRelease(entry.Release)
	if err := makeFolders(r.draft.Layout.Run.Host, filepath.Join(r.draft.Layout.Run.Host, "bin")); err != nil {
		return err
	}
	return os.Symlink(r.draft.Binary, filepath.Join(r.draft.Layout.Run.Host, "bin", "paddock"))
}

func makeFolders(folders ...string) error {
	for _, folder := range folders {
		if err := os.Mkdir(folder, 0o700); err != nil {
			return err
		}
	}
	return nil
}
