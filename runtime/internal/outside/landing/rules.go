package landing

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// notProposed is a reason for refusing what a person would have no use for.
type notProposed string

func (reason notProposed) Error() string { return string(reason) }

var (
	errNotTheirs = errors.New("it is not a version of the person's")
	// errNeedless is for a change that is reported as made, and left out.
	errNeedless = errors.New("git works without it")
)

const errConflict notProposed = "both sides have changed it; `git diff :2:FILE :3:FILE` shows how. Write the resolution, which becomes a proposal, or abort"

// trial is the judging of one call, under the Judge's mutex.
type trial struct {
	*Judge
	plan   *policy.Plan
	writer writer
	moved  string
}

// judge returns why a change is refused, or on what ground it lands. That is "" where the gate has nothing to check.
func (t *trial) judge(c wire.ContentChange) (versions.Origin, error) {
	switch {
	case c.Old.Is(unix.S_IFDIR) && c.New.Is(unix.S_IFDIR) && c.Old.Mode != c.New.Mode:
		return "", t.judgeFolderMode(c)
	case fingerprintOf(c.Old) == fingerprintOf(c.New):
		return "", t.judgeUnchanged(c)
	case t.Versions == nil:
		return "", errNotTheirs
	case c.New.Is(unix.S_IFDIR):
		return "", t.judgeNewFolder(c)
	case c.Old.Is(unix.S_IFDIR) && c.New.Absent():
		return "", t.judgeRemovedFolder(c)
	case c.Role != gitpath.None || t.describesWorktree(c.Path):
		return t.judgeGitFile(c)
	}
	byRule := t.judgeManifest(c)
	if byRule == nil {
		return versions.Approved, nil
	}
	if c.New.Absent() {
		return versions.Restored, t.judgeRemoval(c)
	}
	if t.movesWithItsRepository(c) {
		return versions.Approved, nil
	}
	err := t.judgeVersion(c)
	if errors.Is(err, errNotTheirs) && !errors.Is(byRule, policy.ErrNoContentRule) {
		err = byRule
	}
	return versions.Restored, err
}

// judgeUnchanged has one exception. husky stops quietly if it cannot name its hooks folder, and otherwise
// goes on to delete a protected file there, which fails every `npm install`.
func (t *trial) judgeUnchanged(c wire.ContentChange) error {
	setsHooks := slices.ContainsFunc(t.writer.Args, func(arg string) bool { return strings.EqualFold(arg, "core.hooksPath") })
	if t.writer.subcommand() == "config" && setsHooks && strings.Contains(strings.Join(t.writer.Args, " "), ".husky") {
		return notProposed("the hooks are installed already")
	}
	return nil
}

// judgeVersion lets git write any version of the person's. Another program can only put back what was there:
// it moves no HEAD, so anything else would fail the gate when it could have been a proposal.
func (t *trial) judgeVersion(c wire.ContentChange) error {
	if h := t.paths[c.Path]; !t.writer.isGit() && (h == nil || h.first != fingerprintOf(c.New)) {
		return errNotTheirs
	}
	switch theirs, err := t.Versions.Has(c.Path, versionOf(c.New)); {
	case err != nil:
		return err
	case !theirs:
		return errNotTheirs
	case c.New.Is(unix.S_IFLNK) && t.leadsToWritable(c):
		return notProposed("it would link to a file that this run can write; check it out outside the sandbox")
	}
	return nil
}

// leadsToWritable is for the project's own work tree, where a launch protects what a protected link leads to.
func (t *trial) leadsToWritable(c wire.ContentChange) bool {
	target := string(c.New.Data)
	if !filepath.IsAbs(target) {
		target = filepath.Dir(c.Path) + "/" + target
	}
	return t.nestedTop(c.Path) == "" && t.plan.Check(policy.Write, abspath.Real(target)).Permits()
}

// nestedTop returns the top of the work tree below the project's own in which a path lies, or "".
func (t *trial) nestedTop(path string) string {
	for dir := filepath.Dir(path); dir != t.plan.Project && dir != "/"; dir = filepath.Dir(dir) {
		if gitread.Exists(dir + "/.git") {
			return dir
		}
	}
	return ""
}

// judgeRemoval lets a file go that the run has put there itself, or that git is working on.
// The gate checks that git has not left it absent.
func (t *trial) judgeRemoval(c wire.ContentChange) error {
	if h := t.paths[c.Path]; h != nil && t.writer.isGit() && h.restoredFor == t.writer.PID {
		return notProposed("its new content was refused")
	}
	if t.madeByRun(c.Path, c.Old) || t.writer.checksOut() {
		return nil
	}
	return errNotTheirs
}

func (t *trial) madeByRun(path string, holds wire.Content) bool {
	h := t.paths[path]
	return h != nil && h.first == fingerprint{} && h.last == fingerprintOf(holds)
}

// movesWithItsRepository is for a clone that is made under one name and then given another.
func (t *trial) movesWithItsRepository(c wire.ContentChange) bool {
	if c.From == "" || !t.madeByRun(c.From, c.New) || t.joinsWorkspace(c) {
		return false
	}
	top := t.nestedTop(c.From)
	if top == "" || !abspath.Within(t.moved, top) {
		return false
	}
	newTop := c.Path[:len(c.Path)-len(c.From[len(top):])]
	return t.plan.Check(policy.Write, newTop).Permits() && !t.plan.Anchors(newTop)
}

// joinsWorkspace reports whether a move brings a file to where the project's package manager obeys it.
func (t *trial) joinsWorkspace(c wire.ContentChange) bool {
	return t.plan.InWorkspace(c.Path) && !t.plan.InWorkspace(c.From)
}

// judgeManifest applies the content rules for a package.json.
func (t *trial) judgeManifest(c wire.ContentChange) error {
	if c.New.Is(unix.S_IFLNK) {
		return policy.ErrNoContentRule
	}
	member := t.plan.IsMemberManifest(c.Path)
	if member && (c.New.Absent() || c.From != "" && t.plan.IsMemberManifest(c.From) && !t.joinsWorkspace(c)) {
		return nil
	}
	err := t.plan.JudgeManifest(c.Path, c.Old.Data, c.New.Data)
	if err == nil || errors.Is(err, policy.ErrNoContentRule) {
		return err
	}
	// A program may have removed the file, or git have left a conflict in it, on the way to this content.
	if h := t.paths[c.Path]; h != nil && h.removed != nil && (member || c.Old.Absent()) && t.plan.JudgeManifest(c.Path, h.removed.Data, c.New.Data) == nil {
		return nil
	}
	// Builds copy the project's own manifest to their output.
	if member && c.Old.Absent() {
		if root, unread := gitrepo.ReadRegular(t.plan.Project+"/package.json", wire.MaxContent); unread == nil && t.plan.JudgeManifest(c.Path, root, c.New.Data) == nil {
			return nil
		}
	}
	return err
}

// judgeNewFolder lets folders be made, which run nothing, so that what is then written in them can be proposed.
// One under a file's name would only be in the person's way.
func (t *trial) judgeNewFolder(c wire.ContentChange) error {
	name := filepath.Base(c.Path)
	list, facts := t.plan.ProtectedBy(c.Path)
	inListed, _ := t.plan.ProtectedBy(filepath.Dir(c.Path))
	builtIn := list && !facts && t.plan.Check(policy.Write, c.Path).File == ""
	switch {
	case gitpath.IsDotGit(c.Path):
	case c.Role != gitpath.None:
		if c.Role == gitpath.Hook && filepath.Dir(c.Path) == c.GitFolder {
			return nil
		}
	case t.writer.isGit(), inListed, builtIn && !namesFile(name):
		return nil
	}
	return notProposed("only the person can make this folder")
}

// judgeFolderMode is for programs that make a folder closed, fill it and then open it, as cp and tar do.
func (t *trial) judgeFolderMode(c wire.ContentChange) error {
	if !t.madeByRun(c.Path, c.Old) || c.New.Mode&unix.S_IWOTH != 0 {
		return errNotTheirs
	}
	return nil
}

func namesFile(name string) bool {
	for _, suffix := range []string{"rc", "file", "rules", "modules", "toolchain", "versions", "config"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return strings.Contains(strings.TrimSuffix(name[1:], ".d"), ".")
}

// judgeRemovedFolder is for one that is empty, or whose files are judged in the same call.
func (t *trial) judgeRemovedFolder(c wire.ContentChange) error {
	_, facts := t.plan.ProtectedBy(c.Path)
	if t.madeByRun(c.Path, c.Old) || c.Role == gitpath.None && t.writer.isGit() || c.Role != gitpath.None && !facts {
		return nil
	}
	return errNotTheirs
}

func hasConflict(data []byte) bool {
	starts := bytes.HasPrefix(data, []byte("<<<<<<< ")) || bytes.Contains(data, []byte("\n<<<<<<< "))
	return starts && bytes.Contains(data, []byte("\n>>>>>>> "))
}
