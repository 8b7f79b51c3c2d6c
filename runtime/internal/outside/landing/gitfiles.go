package landing

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/content"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

var (
	errHook    = errors.New("git would run it outside the sandbox")
	errPointer = errors.New("it would lead git to a folder whose config and hooks are not judged")
)

// judgeGitFile judges a file of a git folder by what it would make git do. That a path has held the
// content before proves nothing here, since its folder may not have been a git folder then.
func (t *trial) judgeGitFile(c wire.ContentChange) (versions.Origin, error) {
	list, atLaunch := t.plan.ProtectedBy(c.Path)
	var origin versions.Origin
	if atLaunch {
		origin = versions.Approved
	}
	switch {
	case list || c.Role == gitpath.ConfigLock && !c.New.Absent():
		return "", errNotTheirs
	case c.New.Absent():
		return origin, t.judgeGitRemoval(c, atLaunch)
	case c.Role == gitpath.StoreLink:
		return origin, judgeStoreLink(c)
	case !c.New.Is(unix.S_IFREG):
		return "", notProposed(errPointer.Error())
	}
	switch c.Role {
	case gitpath.Config:
		return origin, t.judgeConfig(c)
	case gitpath.Hook:
		// `git init` copies these before it writes the config. In an older repository a hook may link to one.
		if isSample(c) && c.Old.Absent() && (t.own[c.GitFolder] || !gitread.Exists(c.GitFolder+"/config") || c.Awakens) {
			return origin, nil
		}
		// git-lfs tries to install its hooks whenever it filters a file.
		if command := t.writer.command; len(command) > 1 && command[0] == "lfs" && command[1] != "install" && command[1] != "update" {
			return "", errNeedless
		}
		return "", errHook
	case gitpath.Pointer:
		if (c.Old.Absent() || !atLaunch) && t.pointsToStore(c) {
			return origin, nil
		}
		return "", errPointer
	case gitpath.CommonDir:
		if strings.TrimSuffix(string(c.New.Data), "\n") == "../.." && filepath.Base(filepath.Dir(c.GitFolder)) == "worktrees" {
			return origin, nil
		}
		return "", errPointer
	case gitpath.Alternates:
		if !atLaunch && (t.own[c.GitFolder] || c.Awakens) {
			return origin, nil
		}
	}
	return "", errNotTheirs
}

func isSample(c wire.ContentChange) bool {
	return strings.HasSuffix(c.Path, ".sample") && filepath.Dir(filepath.Dir(c.Path)) == c.GitFolder
}

// describesWorktree reports whether a path is the link from a worktree's git folder back to its files.
func (t *trial) describesWorktree(path string) bool {
	_, atLaunch := t.plan.ProtectedBy(path)
	return atLaunch && filepath.Base(path) == "gitdir" && isWorktreeFolder(filepath.Dir(path))
}

func isWorktreeFolder(dir string) bool { return filepath.Base(filepath.Dir(dir)) == "worktrees" }

// judgeGitRemoval lets a nested repository be deleted, unless it has hooks or settings that the person would miss.
// The project's own stays. So do its worktrees when git prunes them, since inside they can seem to be gone.
func (t *trial) judgeGitRemoval(c wire.ContentChange, atLaunch bool) error {
	switch {
	case t.madeByRun(c.Path, c.Old):
		return nil
	case atLaunch:
		if t.writer.removesWorktree() && (c.Role == gitpath.Pointer || isWorktreeFolder(filepath.Dir(c.Path))) {
			return nil
		}
	case c.Role == gitpath.Config:
		before, err := t.configs.read(c.Old.Data)
		if err == nil && content.GitConfig(before, nil, content.Repository{Own: true, Fixed: worktreeSettings(before)}) == nil {
			return nil
		}
	case c.Role == gitpath.Hook && !isSample(c), c.Role == gitpath.ConfigLock:
	default:
		return nil
	}
	return errNotTheirs
}

func isMainConfig(c wire.ContentChange) bool {
	return c.Role == gitpath.Config && filepath.Base(c.Path) == "config"
}

// startsRepository reports whether a change writes the config of a new repository, and not one that
// the sandbox has taken from a repository of the person's.
func (t *trial) startsRepository(c wire.ContentChange) bool {
	if !isMainConfig(c) || !c.Old.Absent() || c.New.Absent() {
		return false
	}
	h := t.paths[c.Path]
	return h == nil || h.wasOwn || h.last != fingerprint{} || !gitread.Exists(c.GitFolder+"/objects")
}

func (t *trial) judgeConfig(c wire.ContentChange) error {
	repo := content.Repository{Own: isMainConfig(c) && t.own[c.GitFolder] || t.startsRepository(c)}
	old := c.Old.Data
	if h := t.paths[c.Path]; c.Old.Absent() && !repo.Own && h != nil && h.removed != nil {
		old = h.removed.Data
	}
	before, err := t.configs.read(old)
	if err != nil {
		return err
	}
	after, err := t.configs.read(c.New.Data)
	if err != nil {
		return err
	}
	if err = content.GitConfig(before, after, repo); err == nil {
		return nil
	}
	// Git names a submodule's work tree in its config, and does as well without. The setting could be
	// made to lead anywhere by a link, and the person's git would then write there.
	if inStore := gitpath.StoreOf(c.GitFolder, gitpath.IsDotGit) != ""; repo.Own && inStore && slices.Equal(before, withoutWorktree(after)) {
		return errNeedless
	}
	if c.GitFolder == t.plan.Project+"/.git" {
		repo.Fixed = t.declaredSubmodules()
		return content.GitConfig(before, after, repo)
	}
	return err
}

func namesWorktree(s content.GitSetting) bool { return s.Key == "core.worktree" }

func withoutWorktree(settings []content.GitSetting) []content.GitSetting {
	return slices.DeleteFunc(slices.Clone(settings), namesWorktree)
}

func worktreeSettings(settings []content.GitSetting) []content.GitSetting {
	return slices.DeleteFunc(slices.Clone(settings), func(s content.GitSetting) bool { return !namesWorktree(s) })
}

// declaredSubmodules are the URLs in the project's .gitmodules, which `git submodule init` copies to the config.
func (t *trial) declaredSubmodules() []content.GitSetting {
	file := t.plan.Project + "/.gitmodules"
	data, err := gitrepo.ReadRegular(file, maxConfigBytes)
	if err != nil || !t.plan.Check(policy.Write, abspath.Real(file)).Protected {
		return nil
	}
	declared, _ := t.configs.read(data) // what git cannot read declares nothing
	return slices.DeleteFunc(slices.Clone(declared), func(s content.GitSetting) bool {
		return !strings.HasPrefix(s.Key, "submodule.") || !strings.HasSuffix(s.Key, ".url")
	})
}

// judgeStoreLink lets git try whether symlinks work. A link to a sibling stays in the store, where all is judged.
func judgeStoreLink(c wire.ContentChange) error {
	if target := string(c.New.Data); strings.Contains(target, "/") || target == ".." || filepath.Dir(c.Path) == c.GitFolder {
		return notProposed(errPointer.Error())
	}
	return nil
}

// pointsToStore reports whether a `.git` file leads among a git folder's worktrees or submodules, by a
// way on which no sandbox can ever put a link. Each folder on it must hold the pointer itself, which is
// judged again if it moves, or be one that no link can replace.
func (t *trial) pointsToStore(c wire.ContentChange) bool {
	written, ok := strings.CutPrefix(strings.TrimSuffix(string(c.New.Data), "\n"), "gitdir: ")
	// A clean path has ".." only at its start, where it climbs through real folders.
	if !ok || written != filepath.Clean(written) || strings.ContainsAny(written, "\x00\r\n") {
		return false
	}
	target := written
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(c.Path), target)
	}
	known := func(dir string) bool {
		return gitpath.IsDotGit(dir) || slices.Contains(t.plan.GitDirs, dir) || dir == t.plan.Project && gitpath.IsFolder(dir, gitread.Exists)
	}
	folder, open := gitpath.StoreOf(target, known), t.plan.WithoutProtection()
	if folder == "" || !t.plan.JudgesContent(target) || !open.Check(policy.Write, target).Permits() {
		return false
	}
	for dir := filepath.Dir(folder); !abspath.Within(dir, c.Path); dir = filepath.Dir(dir) {
		if !t.plan.Anchors(dir) && open.Check(policy.Delete, dir).Permits() {
			return false
		}
	}
	return true
}
