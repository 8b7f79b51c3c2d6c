package gitrepo

import (
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// TopLevel returns the nearest folder, from dir upwards, that has a `.git`. It never
// follows core.worktree, which would let a repository choose its own project.
func TopLevel(dir string) (root string, ok bool) {
	for dir = (linkTable{}).real(dir); ; dir = filepath.Dir(dir) {
		if hasDotGit(dir) {
			return dir, true
		}
		if dir == "/" {
			return "", false
		}
	}
}

// hasDotGit passes over what git passes over, such as an empty `.git` folder.
func hasDotGit(dir string) bool {
	dotGit := filepath.Join(dir, ".git")
	if isFolder(dotGit) {
		return exists(dotGit + "/HEAD")
	}
	_, ok := readPointer(dotGit, "gitdir: ", dir)
	return ok
}

// follow finds the git folders that a work tree's `.git` leads to, believing every pointer.
func (in *inspection) follow(workTree string) (c Checkout, ok bool) {
	dotGit := filepath.Join(workTree, ".git")
	target := dotGit
	if !isFolder(dotGit) {
		if target, ok = readPointer(dotGit, "gitdir: ", workTree); !ok {
			return c, false
		}
	}
	if target != in.links.real(dotGit) {
		in.protectLinks(target, "a link to a git folder")
	}
	c = in.checkoutAt(in.links.real(target))
	c.WorkTree = workTree
	if c.GitDir != in.links.real(dotGit) {
		in.protect(dotGit, "points to a git folder")
	}
	return c, exists(c.GitDir + "/HEAD")
}

func (in *inspection) checkoutAt(gitDir string) Checkout {
	c := Checkout{GitDir: gitDir, CommonDir: gitDir}
	if common, ok := readPointer(gitDir+"/commondir", "", gitDir); ok {
		in.protectLinks(common, "a link to a git folder")
		c.CommonDir = in.links.real(common)
	}
	config := in.read(c.CommonDir + "/config")
	c.SHA256 = strings.EqualFold(lastValue(config, "extensions", "objectformat"), "sha256")
	c.RefStorage = lastValue(config, "extensions", "refstorage")
	mode := lastValue(config, "core", "filemode")
	c.IgnoresMode = mode != "" && isFalse(mode)
	return c
}

// configuredWorkTree is what core.worktree names, or "".
func (in *inspection) configuredWorkTree(gitDir string) string {
	for _, name := range []string{"/config.worktree", "/config"} {
		if value := lastValue(in.read(gitDir+name), "core", "worktree"); value != "" {
			return in.links.real(under(gitDir, value))
		}
	}
	return ""
}

// linkedWorkTree is the work tree that a folder under worktrees/ names as its own, or "".
func (in *inspection) linkedWorkTree(gitDir string) string {
	back, ok := readPointer(gitDir+"/gitdir", "", gitDir)
	dir, named := strings.CutSuffix(back, "/.git")
	if !ok || !named {
		return ""
	}
	return in.links.real(dir)
}

// belongs reports whether git folders outside the project really are the project's.
// Whoever could write the project could write its pointers, so the proof has to lie
// in the folder that is asked for.
func (in *inspection) belongs(c Checkout) bool {
	common := c.CommonDir
	if abspath.Within(common, in.home) || !isFolder(common+"/objects") || !exists(common+"/HEAD") || !exists(common+"/config") {
		return false
	}
	if c.GitDir != common {
		// The back-link sits in the common folder, so commondir cannot lead anywhere else.
		return filepath.Dir(c.GitDir) == common+"/worktrees" && in.linkedWorkTree(c.GitDir) == c.WorkTree
	}
	if named := in.configuredWorkTree(common); named != "" {
		return named == c.WorkTree
	}
	return in.homeless(c) && madeTogether(c.WorkTree+"/.git", common)
}

// homeless reports whether a git folder wants a work tree and names none, as
// --separate-git-dir leaves it.
func (in *inspection) homeless(c Checkout) bool {
	return c.GitDir == c.CommonDir && filepath.Base(c.GitDir) != ".git" && in.configuredWorkTree(c.GitDir) == "" &&
		isFalse(lastValue(in.read(c.GitDir+"/config"), "core", "bare"))
}

// withhold says why a git folder was not granted, and what its owner can do.
func (in *inspection) withhold(c Checkout) {
	advice := "the project's .git leads here, but this folder does not lead back, so it was not granted"
	switch {
	case c.GitDir != c.CommonDir:
		advice += "; if it is this project's, run `git worktree repair` outside the sandbox"
	case in.homeless(c):
		advice += "; if it is this project's, run `git config core.worktree \"$PWD\"` at the top of the project, outside the sandbox"
	}
	in.repo.Withheld = append(in.repo.Withheld, Withheld{Path: c.CommonDir, Advice: advice})
}

// noteAlternates grants nothing: a borrowed object store has no link back to the borrower.
func (in *inspection) noteAlternates(common string) {
	data, _ := ReadRegular(common+"/objects/info/alternates", maxPointerBytes)
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimRight(line, "\n"); line == "" || line[0] == '#' {
			continue
		}
		in.repo.Withheld = append(in.repo.Withheld, Withheld{
			Path:   in.links.real(under(common+"/objects", line)),
			Advice: "git borrows objects from here; if it should, add this path to read.allow, or run `git repack -a` outside the sandbox",
		})
	}
}

// PointedAt returns the git folder that a work tree's `.git` file names, or "".
func PointedAt(workTree string) string {
	target, ok := readPointer(workTree+"/.git", "gitdir: ", workTree)
	if !ok {
		return ""
	}
	return linkTable{}.real(target)
}

// ProvenWorkTree returns the work tree of a folder under worktrees/ if each names the other, or "".
func ProvenWorkTree(gitDir string) string {
	dir := (&inspection{links: linkTable{}}).linkedWorkTree(gitDir)
	if dir == "" || PointedAt(dir) != gitDir {
		return ""
	}
	return dir
}

// CheckoutIn returns what a work tree's `.git` leads to, believing every pointer.
func CheckoutIn(workTree string) (c Checkout, ok bool) {
	c, ok = newInspection("", "", nil).follow(workTree)
	c.Root = workTree
	return c, ok
}

// CheckoutAt describes a git folder, without its work tree.
func CheckoutAt(gitDir string) Checkout { return newInspection("", "", nil).checkoutAt(gitDir) }
