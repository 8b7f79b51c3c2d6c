package draft

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/internal/volume"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// ReadStewarded is Read for a container's steward. root is the project on the host.
func ReadStewarded(id, root string) (*Draft, error) {
	s := &site.Site{Config: site.Config{Dir: root, Project: root}, Env: os.Environ(), Dir: root}
	d := &Draft{Site: s}
	var err error
	if s.Dirs, err = state.Locate(s.Env); err != nil {
		return nil, err
	}
	s.Project = s.Dirs.Project(root)
	running, err := s.Dirs.Live()
	if err != nil {
		return nil, fmt.Errorf("cannot keep this container's state on the host: %w\n  Give the engine an XDG_STATE_HOME that it can write", err)
	}
	d.Name = runName(id)
	if slices.ContainsFunc(running, func(r state.Record) bool { return r.Name == d.Name }) {
		d.Name += "-" + randomWord()
	}
	d.Layout.Run.Host = filepath.Join(s.Dirs.RunDir(d.Name), "inside")
	d.Binary, err = os.Executable()
	return d, err
}

// runName is the id, or for a long one the start that engines show.
func runName(id string) string {
	const longest, shown = 32, 12
	if len(id) > longest {
		id = id[:shown]
	}
	if id = strings.ReplaceAll(id, "+", "_"); state.CheckName(id) != nil {
		return "container" + id
	}
	return id
}

// InspectStewarded finds the repository on the host, and returns what it protects under the container's names.
func (d *Draft) InspectStewarded(volumes volume.Map) (protected []policy.Protected, err error) {
	if d.Repo, err = gitrepo.Inspect(d.Site.Project.Root, d.Site.Dirs.Home, d.Site.Env); d.Repo == nil {
		return nil, err
	}
	for _, p := range d.Repo.Protected {
		for _, inside := range volumes.ToInside(p.Path) {
			protected = append(protected, policy.Protected{Path: inside, Reason: p.Reason})
		}
	}
	return protected, nil
}

// AdoptPlan takes the container's plan. gitDir is the container's git folder, or "".
// If the host had another, the gate would pass commits that it never saw.
func (d *Draft) AdoptPlan(plan *policy.Plan, gitDir string, volumes volume.Map) error {
	d.Plan = plan.OnHost(volumes)
	if host, onHost := volumes.ToHost(gitDir); onHost && (d.Repo == nil || len(d.Repo.Checkouts) == 0 || d.Repo.Checkouts[0].GitDir != host) {
		return fmt.Errorf("the gate cannot follow the git folder %s: on the host, the project's .git does not lead to it.\n"+
			"  Mount the work tree and its git folder as they lie on the host", printable.Text(gitDir))
	}
	return nil
}
