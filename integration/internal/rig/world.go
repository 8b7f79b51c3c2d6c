//go:build integration

package rig

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// modesVar limits Each and Modes to "namespaces" or "none", for kernels that have only one.
const modesVar = "PADDOCK_TEST_MODES"

// World is one user's fresh corner of the machine.
type World struct {
	TB testing.TB
	// Dir holds the rest. Project is under Home; Outside is beside it and belongs to the same user.
	Dir, Home, Project, Outside string
	// Env is the whole environment of every command.
	Env []string
	// UID is 0 or the ordinary user's.
	UID int
	// Without lists what an outer seccomp filter takes away from paddock.
	Without []Feature
}

// Option changes a new World.
type Option func(*World)

// AsRoot makes root the world's user.
func AsRoot(w *World) { w.UID = 0 }

// Without takes kernel features away from paddock.
func Without(features ...Feature) Option {
	return func(w *World) { w.Without = append(w.Without, features...) }
}

// UnderTmp puts the whole world below /tmp.
func UnderTmp(w *World) { w.Dir = "/tmp" }

// New makes a world for the ordinary user, and removes it when the test ends.
func New(tb testing.TB, options ...Option) *World {
	tb.Helper()
	w := &World{TB: tb, Dir: base, UID: UID}
	if os.Getenv(modesVar) == "none" {
		w.Without = []Feature{Namespaces}
	}
	for _, option := range options {
		option(w)
	}
	dir, err := os.MkdirTemp(w.Dir, "w")
	w.must(err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	w.must(os.Chmod(dir, 0o755))
	w.must(os.Chown(dir, w.UID, w.UID))
	w.Dir, w.Home, w.Outside = dir, filepath.Join(dir, "home"), filepath.Join(dir, "outside")
	w.Project = filepath.Join(w.Home, "project")
	runtimeDir := filepath.Join(dir, "run")
	for _, path := range []string{w.Project, w.Outside, runtimeDir} {
		w.Mkdir(path)
	}
	w.must(os.Chmod(runtimeDir, 0o700))
	user := UserName
	if w.UID == 0 {
		user = "root"
	}
	w.Env = []string{
		"HOME=" + w.Home, "USER=" + user, "LANG=C.UTF-8", "SHELL=/bin/bash", "XDG_RUNTIME_DIR=" + runtimeDir,
		"PATH=" + Bin() + ":" + base + "/go/bin:/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
	}
	w.Write(filepath.Join(w.Home, ".gitconfig"), "[user]\n\tname = Test\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n")
	return w
}

// Modes runs a test for the ordinary user, with namespaces and without.
func Modes(t *testing.T, test func(t *testing.T, w *World), options ...Option) {
	t.Helper()
	only := os.Getenv(modesVar)
	if only != "none" {
		t.Run("namespaces", func(t *testing.T) { test(t, New(t, options...)) })
	}
	if only != "namespaces" {
		t.Run("none", func(t *testing.T) { test(t, New(t, append(slices.Clone(options), Without(Namespaces))...)) })
	}
}

// Users runs a test for the ordinary user and for root.
func Users(t *testing.T, test func(t *testing.T, w *World), options ...Option) {
	t.Helper()
	t.Run("user", func(t *testing.T) { test(t, New(t, options...)) })
	t.Run("root", func(t *testing.T) { test(t, New(t, append(slices.Clone(options), AsRoot)...)) })
}

// Each runs a test for the ordinary user and for root, with namespaces and without.
func Each(t *testing.T, test func(t *testing.T, w *World), options ...Option) {
	t.Helper()
	t.Run("user", func(t *testing.T) { Modes(t, test, options...) })
	t.Run("root", func(t *testing.T) { Modes(t, test, append(slices.Clone(options), AsRoot)...) })
}

// Namespaces reports whether paddock can use namespaces in this world.
func (w *World) Namespaces() bool {
	return !slices.Contains(w.Without, Namespaces) && !slices.Contains(w.Without, Mounts)
}

// Path makes a path absolute: "~/" is Home, and a relative path is in Project.
func (w *World) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(w.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Project, path)
}

// Mkdir makes a folder and its parents, owned by the world's user.
func (w *World) Mkdir(path string) {
	w.TB.Helper()
	path = w.Path(path)
	if w.Exists(path) {
		return
	}
	w.Mkdir(filepath.Dir(path))
	w.must(os.Mkdir(path, 0o755))
	w.must(os.Chown(path, w.UID, w.UID))
}

// Write makes a file and its parents, owned by the world's user. A script that starts with #! is executable.
func (w *World) Write(path, content string) {
	w.TB.Helper()
	path = w.Path(path)
	w.Mkdir(filepath.Dir(path))
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	w.must(os.WriteFile(path, []byte(content), mode))
	w.must(os.Chown(path, w.UID, w.UID))
}

// Symlink makes a link at path, owned by the world's user.
func (w *World) Symlink(target, path string) {
	w.TB.Helper()
	path = w.Path(path)
	w.Mkdir(filepath.Dir(path))
	w.must(os.Symlink(target, path))
	w.must(os.Lchown(path, w.UID, w.UID))
}

// Read returns a file's content, and fails the test if it cannot.
func (w *World) Read(path string) string {
	w.TB.Helper()
	content, err := os.ReadFile(w.Path(path))
	w.must(err)
	return string(content)
}

// Exists reports whether the host has anything at path.
func (w *World) Exists(path string) bool {
	_, err := os.Lstat(w.Path(path))
	return !errors.Is(err, fs.ErrNotExist)
}

// Setenv sets a variable for later commands.
func (w *World) Setenv(name, value string) {
	w.Env = append(slices.DeleteFunc(slices.Clone(w.Env), func(entry string) bool {
		return strings.HasPrefix(entry, name+"=")
	}), name+"="+value)
}

// Getenv returns a variable of the world's environment.
func (w *World) Getenv(name string) string {
	for _, entry := range w.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Policy writes the user's own policy, which needs no trust. The version line is added.
func (w *World) Policy(toml string) {
	w.TB.Helper()
	w.Write("~/.config/paddock/policy.toml", "version = 1\n"+toml+"\n")
}

// Git makes the project a repository with one commit of what it holds.
func (w *World) Git() {
	w.TB.Helper()
	w.Native("git init -q . && git add -A && git commit -q --allow-empty -m first").OK()
}

func (w *World) must(err error) {
	w.TB.Helper()
	Must(w.TB, err)
}

// Must fails the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
