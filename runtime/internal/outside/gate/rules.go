package gate

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// rules puts the gate's questions to a plan.
type rules struct{ plan *policy.Plan }

func (r rules) protected(path string) bool { return gitread.Protected(r.plan, path) }

func (r rules) anchors(path string) bool { return r.plan.Anchors(path) }

func (r rules) reason(path string) string {
	if d := r.plan.Check(policy.Write, path); d.Protected {
		return d.Rule
	}
	if r.plan.IsMemberManifest(path) {
		return policy.MemberManifest().Rule
	}
	return "a link on the way to a protected or denied path"
}

// matters reports whether a tree's entry can be of interest: protected, a link in place
// of a protected path's folder, or a gitlink.
func (r rules) matters(root, path, mode string) bool {
	return mode == gitread.ModeGitlink || r.guardsEntry(filepath.Join(root, path), mode)
}

func (r rules) guards(root string, c gitread.Change) bool {
	path := filepath.Join(root, c.Path)
	return r.guardsEntry(path, c.To.Mode) || c.From.Mode == gitread.ModeLink && r.anchors(path)
}

func (r rules) guardsEntry(path, mode string) bool {
	return r.protected(path) || mode == gitread.ModeLink && r.anchors(path)
}

func (r rules) writable(path string) bool { return gitread.Writable(r.plan, path) }

// permits reports whether a content rule lets a change through. read returns a version's content.
func (r rules) permits(path string, c gitread.Change, read func(gitread.Version) []byte) bool {
	if c.To.Absent() || c.To.Mode == gitread.ModeLink {
		return c.To.Absent() && r.plan.IsMemberManifest(path)
	}
	before, after := read(c.From), read(c.To)
	return after != nil && (before != nil || c.From.Absent()) && r.plan.JudgeManifest(path, before, after) == nil
}

// place is a folder and the names, perhaps with wildcards, that lead from it to protected paths.
type place struct {
	dir     string
	pattern []string
}

// places leaves "**" out of the patterns: only a walk finds what it matches further down.
func (r rules) places() []place {
	var places []place
	add := func(base, wildcard string) {
		for _, root := range append([]string{r.plan.Project}, r.plan.GitDirs...) {
			if !abspath.Within(root, base) {
				continue
			}
			pattern := strings.Split(escaper.Replace(base[len(root):])+"/"+wildcard, "/")
			pattern = slices.DeleteFunc(pattern, func(name string) bool { return name == "" || name == "**" })
			places = append(places, place{root, pattern})
			return
		}
	}
	for _, rule := range r.plan.ProtectedRules() {
		r.plan.Locate(rule, add)
	}
	for _, p := range r.plan.Protected {
		add(p.Path, "")
	}
	return places
}

var escaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// needWalk reports whether the person protects something that only a walk can find.
func (r rules) needWalk() bool {
	return slices.ContainsFunc(r.plan.Rules, func(rule policy.Rule) bool {
		return rule.Class == policy.Protect && strings.Contains(rule.Pattern, "**/")
	})
}

func isWildcard(name string) bool { return strings.ContainsAny(name, `\*?[{`) }

func matchesName(pattern, name string) bool {
	ok, _ := doublestar.Match(pattern, name)
	return ok
}

const maxFolderEntries = 1 << 20

// each visits the protected files that can be found without a walk, and the folders in which more could appear.
// onAbsent, if set, gets the protected names that nothing has.
func (r rules) each(onFile, onFolder, onAbsent func(path string)) {
	listings := map[string][]fs.DirEntry{}
	var visit func(path string, pattern []string)
	visit = func(path string, pattern []string) {
		s, ok := gitread.StampOf(path)
		switch {
		case !ok:
			if onAbsent != nil && len(pattern) == 0 {
				onAbsent(path)
			}
		case !s.Is(unix.S_IFDIR):
			if r.protected(path) || s.Is(unix.S_IFLNK) && r.anchors(path) {
				onFile(path)
			}
		case len(pattern) > 0 && !isWildcard(pattern[0]):
			onFolder(path)
			visit(filepath.Join(path, pattern[0]), pattern[1:])
		case len(pattern) > 0 || r.protected(path):
			onFolder(path)
			entries, listed := listings[path]
			if !listed {
				entries, _, _ = gitrepo.List(path, maxFolderEntries)
				listings[path] = entries
			}
			for _, entry := range entries {
				if len(pattern) == 0 {
					visit(filepath.Join(path, entry.Name()), nil)
				} else if matchesName(pattern[0], entry.Name()) {
					visit(filepath.Join(path, entry.Name()), pattern[1:])
				}
			}
		}
	}
	for _, place := range r.places() {
		visit(place.dir, place.pattern)
		if place.dir == r.plan.Project && !slices.Contains(place.pattern, ".git") {
			for _, dir := range r.plan.Worktrees {
				visit(dir, place.pattern)
			}
		}
	}
}

func unprotectFlag(path string) string { return "`--unprotect " + shellWord(path) + "`" }

func shellWord(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
