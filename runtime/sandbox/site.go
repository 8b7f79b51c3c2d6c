package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// site is where a Config points on this host. Its paths are real.
type site struct {
	cfg     Config
	env     environ.Env
	dirs    state.Dirs
	dir     string
	project state.Project
}

func hostEnv(env []string) environ.Env {
	if env == nil {
		return os.Environ()
	}
	return env
}

func locate(cfg Config) (*site, error) {
	s := &site{cfg: cfg, env: hostEnv(cfg.Env)}
	var err error
	if s.dirs, err = state.Locate(s.env); err != nil {
		return nil, err
	}
	if s.dir, err = realFolder(cfg.Dir); err != nil {
		return nil, fmt.Errorf("the working folder: %w", err)
	}
	root, err := s.findProject()
	if err != nil {
		return nil, err
	}
	if abspath.Within(root, s.dirs.Home) {
		return nil, fmt.Errorf("%s cannot be the project: it holds your home folder, and with it your keys.\n  Run paddock in a project's folder, or name one with --project", printable.Text(root))
	}
	s.project = s.dirs.Project(root)
	return s, nil
}

func (s *site) planted() gitrepo.Planted {
	return gitrepo.Planted(filepath.Join(s.dirs.State, "planted"))
}

func (s *site) findProject() (string, error) {
	if s.cfg.Project == "" {
		root, err := s.planted().Project(s.dir)
		// People who keep dotfiles in a repository at HOME have many folders that are not part of it.
		if err == nil && abspath.Within(root, s.dirs.Home) {
			root = s.dir
		}
		return root, err
	}
	root, err := realFolder(s.absolute(s.cfg.Project))
	if err != nil {
		return "", fmt.Errorf("--project: %w", err)
	}
	return root, s.planted().Accept(root)
}

// absolute resolves a path that the person gave. "" stays "".
func (s *site) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(s.dirs.Home, rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

func realFolder(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", printable.Text(path))
	}
	return filepath.EvalSymlinks(path)
}

func (s *site) policyRequest() load.Request {
	request := load.Request{
		Project: s.project.Root, Home: s.dirs.Home, ConfigDir: s.dirs.Config, TrustDir: s.dirs.Trust(), File: s.absolute(s.cfg.PolicyFile),
		Options: policy.Options{Role: s.cfg.Role, Posture: s.cfg.Posture, Timeout: s.cfg.Timeout, Strict: s.cfg.Strict},
	}
	for _, path := range s.cfg.Unprotect {
		request.Options.Unprotect = append(request.Options.Unprotect, s.absolute(path))
	}
	if s.cfg.Policy != nil {
		request.Documents = []*policy.Document{s.cfg.Policy}
	}
	return request
}

// binary finds the real path of paddock.
func (s *site) binary() (string, error) {
	if s.cfg.Binary != "" {
		return filepath.EvalSymlinks(s.absolute(s.cfg.Binary))
	}
	for _, dir := range filepath.SplitList(s.env.Get("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, "paddock"))
		// One that a sandbox could have put there must not build the next sandbox.
		if err == nil && filepath.IsAbs(dir) && !abspath.Within(s.project.Root, abspath.Real(dir)) {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", errors.New("the paddock binary is not on PATH; install it, or set Config.Binary")
}
