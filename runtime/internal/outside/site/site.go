// Package site finds what a request points to on this host: the project, the policy files and paddock's own folders.
package site

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Site is where a Config points on this host. Its paths are real.
type Site struct {
	Config Config
	Env    environ.Env
	Dirs   state.Dirs
	// Dir is the caller's working folder.
	Dir     string
	Project state.Project
	// Volumes are a container's mounts of the host's files. There are none unless the project lies in one.
	Volumes []string
}

// HostEnv is env, or this process's environment if env is nil.
func HostEnv(env []string) environ.Env {
	if env == nil {
		return os.Environ()
	}
	return env
}

// Locate finds the project and paddock's folders. It creates nothing.
func Locate(cfg Config) (*Site, error) {
	s := &Site{Config: cfg, Env: HostEnv(cfg.Env)}
	var err error
	if s.Dirs, err = state.Locate(s.Env); err != nil {
		return nil, err
	}
	if s.Dir, err = RealFolder(cfg.Dir); err != nil {
		return nil, fmt.Errorf("the working folder: %w", err)
	}
	root, err := s.findProject()
	if err != nil {
		return nil, err
	}
	if abspath.Within(root, s.Dirs.Home) {
		return nil, fmt.Errorf("%s cannot be the project: it holds your home folder, and with it your keys.\n  Run paddock in a project's folder, or name one with --project", printable.Text(root))
	}
	s.Project = s.Dirs.Project(root)
	s.Project.Role = cfg.Role
	return s, nil
}

// Planted is the record of the repositories that sandboxes have made.
func (s *Site) Planted() gitrepo.Planted {
	return gitrepo.Planted(filepath.Join(s.Dirs.State, "planted"))
}

func (s *Site) findProject() (string, error) {
	if s.Config.Project == "" {
		root, err := s.Planted().Project(s.Dir)
		// People who keep dotfiles in a repository at HOME have many folders that are not part of it.
		if err == nil && abspath.Within(root, s.Dirs.Home) {
			root = s.Dir
		}
		return root, err
	}
	root, err := RealFolder(s.Absolute(s.Config.Project))
	if err != nil {
		return "", fmt.Errorf("--project: %w", err)
	}
	return root, s.Planted().Accept(root)
}

// Absolute resolves a path that the person gave. "" stays "".
func (s *Site) Absolute(path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		return filepath.Join(s.Dirs.Home, rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.Dir, path)
}

// RealFolder resolves the links in the path of a folder that must exist.
func RealFolder(path string) (string, error) {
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

// PolicyRequest says where the policy's layers are.
func (s *Site) PolicyRequest() load.Request {
	request := load.Request{
		Project: s.Project.Root, Home: s.Dirs.Home, ConfigDir: s.Dirs.Config, TrustDir: s.Dirs.Trust(), File: s.Absolute(s.Config.PolicyFile),
		Options: policy.Options{Role: s.Config.Role, Posture: s.Config.Posture, Timeout: s.Config.Timeout, Strict: s.Config.Strict},
	}
	for _, path := range s.Config.Unprotect {
		request.Options.Unprotect = append(request.Options.Unprotect, s.Absolute(path))
	}
	if s.Config.Policy != nil {
		request.Documents = []*policy.Document{s.Config.Policy}
	}
	return request
}

// Binary finds the real path of paddock.
func (s *Site) Binary() (string, error) {
	if s.Config.Binary != "" {
		return filepath.EvalSymlinks(s.Absolute(s.Config.Binary))
	}
	for _, dir := range filepath.SplitList(s.Env.Get("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, "paddock"))
		// One that a sandbox could have put there must not build the next sandbox.
		if err == nil && filepath.IsAbs(dir) && !abspath.Within(s.Project.Root, abspath.Real(dir)) {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", errors.New("the paddock binary is not on PATH; install it, or set Config.Binary")
}

// Facts is what every plan starts from, be it for a run, a container or the gate.
func (s *Site) Facts(loaded load.Result) policy.Facts {
	return policy.Facts{
		Project: s.Project.Root, Home: s.Dirs.Home, Volumes: s.Volumes, Workspaces: workspaces(s.Project.Root),
		Links: loaded.Links, Protected: slices.Clone(loaded.Protected), IgnoresCase: loaded.IgnoresCase,
	}
}

// TempParent is the host's temp folder, unless that lies in the project.
func (s *Site) TempParent() string {
	if dir := s.Env.Get("TMPDIR"); filepath.IsAbs(dir) {
		if real, err := RealFolder(dir); err == nil && !abspath.Within(s.Project.Root, real) {
			return real
		}
	}
	return abspath.Real("/tmp")
}

// WorkDir is where the command starts: the caller's folder, unless that is outside the project.
func (s *Site) WorkDir() string {
	if abspath.Within(s.Project.Root, s.Dir) {
		return s.Dir
	}
	return s.Project.Root
}
