package sandbox

import (
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// CheckState returns why a run of cfg could not write paddock's own folders, if it could not.
// Outside any project it checks the folders that all projects share.
func CheckState(cfg Config) error {
	if s, err := site.Locate(site.Config(cfg)); err == nil {
		return s.Dirs.Check(s.Project.Dir)
	}
	dirs, err := state.Locate(site.HostEnv(cfg.Env))
	if err != nil {
		return err
	}
	return dirs.Check("")
}
