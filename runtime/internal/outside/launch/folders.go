package launch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/home"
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

// makeTemp makes the host folders that stand in for mounts.
func (r *Run) makeTemp(context.Context) error {
	if r.draft.Shm == "" {
		return nil
	}
	if err := makeFolders(r.draft.TempRoot, r.draft.Layout.Temp.Host, r.draft.Shm); err != nil {
		return fmt.Errorf("cannot make the sandbox's temp folder: %w\n  Set TMPDIR to a folder that you can write", err)
	}
	return nil
}

func makeFolders(folders ...string) error {
	for _, folder := range folders {
		if err := os.Mkdir(folder, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// furnishHome gives the private HOME the person's tool settings, and links to the folders granted under the real one.
func (r *Run) furnishHome(context.Context) error {
	r.whileInitBuilds(func() error {
		if err := r.draft.Tools.Prepare(r.draft.Layout.Home.Host); err != nil {
			r.warnings = append(r.warnings, "some of your tools' settings are missing inside: "+printable.Text(err.Error()))
		}
		links, warnings := home.Link(r.Plan(), r.draft.Layout.Home.Host)
		r.warnings = append(r.warnings, warnings...)
		r.onRelease(func() error {
			for _, warning := range links.Replaced() {
				r.say("%s", warning)
			}
			return links.Close(r.use)
		})
		return nil
	})
	return nil
}
