package gitpath

import (
	"path"
	"slices"
	"strings"
)

// Role is what git makes of a path from which it takes commands, or which leads it to one.
type Role uint8

// The roles.
const (
	None Role = iota
	// Pointer is a `.git` that is not a folder.
	Pointer
	// Config is a git folder's config or config.worktree.
	Config
	// ConfigLock is renamed over a Config by git, whoever wrote it.
	ConfigLock
	// Hook is a git folder's hooks, or anything in it.
	Hook
	// CommonDir names the folder that holds a worktree's config and hooks.
	CommonDir
	// Alternates names the folders from which objects are borrowed.
	Alternates
	// StoreLink is a symlink where a git folder keeps those of its submodules and worktrees.
	StoreLink
)

// Controls are the names in a git folder at or below which a path can have a role.
var Controls = []string{"config", "config.lock", "config.worktree", "config.worktree.lock", "hooks", "commondir", "objects/info/alternates", "modules", "worktrees"}

// markers are the names by which IsFolder tells a git folder.
var markers = []string{"HEAD", "objects", "refs", "commondir", "worktrees"}

// IsMarker reports whether adding name to a folder can make that a git folder.
func IsMarker(name string) bool {
	return slices.ContainsFunc(markers, func(marker string) bool { return strings.EqualFold(name, marker) })
}

// IsDotGit reports whether the path's last name is `.git`.
func IsDotGit(p string) bool { return strings.EqualFold(p[strings.LastIndexByte(p, '/')+1:], ".git") }

// IsFolder reports whether git would take config and hooks from dir. exists says whether anything
// has a path. A worktree's HEAD does for its common folder, which therefore needs none of its own.
func IsFolder(dir string, exists func(string) bool) bool {
	has := func(name string) bool { return exists(dir + "/" + name) }
	return IsDotGit(dir) || has("objects") && has("refs") && (has("HEAD") || has("worktrees")) || has("commondir") && has("HEAD")
}

// RoleOf returns the role of a clean absolute path, and the git folder that gives it. isFolder is
// asked only about the parent of a name that can have one. It leaves out Pointer and StoreLink, which depend on the type.
func RoleOf(p string, isFolder func(dir string) bool) (role Role, folder string) {
	for at := 0; at < len(p); {
		rest := p[at+1:]
		name, _, _ := strings.Cut(rest, "/")
		if role := roleIn(name, rest); role != None && isFolder(p[:at]) {
			return role, p[:at]
		}
		at += 1 + len(name)
	}
	return None, ""
}

// roleIn takes a path below a git folder, and its first name.
func roleIn(first, rest string) Role {
	is := strings.EqualFold
	switch {
	case is(first, "hooks"):
		return Hook
	case is(first, "config"), is(first, "config.worktree"):
		return Config
	case is(first, "config.lock"), is(first, "config.worktree.lock"):
		return ConfigLock
	case is(first, "commondir"):
		return CommonDir
	case is(rest, "objects/info/alternates"):
		return Alternates
	}
	return None
}

// StoreOf returns the git folder in whose modules or worktrees the path lies, or "".
func StoreOf(p string, isFolder func(dir string) bool) string {
	for ; p != "/"; p = path.Dir(p) {
		if name := path.Base(p); (strings.EqualFold(name, "modules") || strings.EqualFold(name, "worktrees")) && isFolder(path.Dir(p)) {
			return path.Dir(p)
		}
	}
	return ""
}
