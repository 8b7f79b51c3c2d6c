package load

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// maxMatches bounds what read wildcards may match: each match costs a mount and a Landlock rule.
const maxMatches = 10_000

func isPathRule(r policy.Rule) bool { return r.Class != policy.Net && r.Class != policy.Run }

func grants(r policy.Rule) bool { return isPathRule(r) && r.Action != policy.Deny && !r.Bounded }

// findLinks covers every role, because a subagent's plan is made later from the same facts.
func (l *loaded) findLinks() {
	note := func(path, _ string) {
		if target, _ := l.resolver.resolve(path); target != path {
			if l.facts.Links == nil {
				l.facts.Links = map[string]string{}
			}
			l.facts.Links[path] = target
		}
	}
	seen := map[string]bool{}
	for _, p := range l.everyRole {
		for _, r := range slices.Concat(p.ProtectedRules(), p.Rules, p.Exceptions) {
			if isPathRule(r) && !seen[r.Pattern] {
				seen[r.Pattern] = true
				l.facts.Locate(r, note)
			}
		}
	}
	// The way to the project may hold links. One inside it could lift more than the person meant.
	for _, name := range l.policy.Unprotect {
		path := l.absolute(name)
		if _, links := l.resolver.resolve(path); !slices.ContainsFunc(links, l.inProject) {
			note(path, "")
		}
	}
}

func (l *loaded) inProject(path string) bool { return abspath.Within(l.Project, path) }

func (l *loaded) absolute(name string) string {
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return filepath.Join(l.Home, name[1:])
	case filepath.IsAbs(name):
		return filepath.Clean(name)
	}
	return filepath.Join(l.Project, name)
}

func (l *loaded) realPath(path string) string {
	if target, ok := l.facts.Links[path]; ok {
		return target
	}
	return path
}

// movableLinks returns the granted paths that lead out of the project through a link which a
// sandbox, or whoever wrote the repository, could have made. It maps each to its target.
func (l *loaded) movableLinks() map[string]string {
	writable, granted := []string{l.Project}, []string(nil)
	for _, p := range l.everyRole {
		for _, r := range p.Rules {
			if !grants(r) {
				continue
			}
			l.facts.Locate(r, func(base, _ string) {
				if _, isLink := l.facts.Links[base]; isLink {
					granted = append(granted, base)
				}
				if target := l.realPath(base); r.Class != policy.Read && !l.inProject(target) {
					writable = append(writable, target)
				}
			})
		}
		for _, name := range append(slices.Clip(p.Network.Sockets), p.Network.CA) {
			if name != "" {
				granted = append(granted, l.absolute(name))
			}
		}
	}
	movable := map[string]string{}
	for _, path := range granted {
		target, links := l.resolver.resolve(path)
		// A link that stays in the writable folder that holds it reaches nothing new.
		escapes := func(link string) bool {
			return slices.ContainsFunc(writable, func(dir string) bool { return link != dir && abspath.Within(dir, link) && !abspath.Within(dir, target) })
		}
		if !l.inProject(target) && slices.ContainsFunc(links, escapes) {
			movable[path] = target
		}
	}
	return movable
}

// matchWildcards finds what the wildcards that grant reading match now, since Landlock takes paths.
func (l *loaded) matchWildcards() error {
	projectClosed := slices.Contains(l.policy.Closed, policy.Read)
	for _, r := range l.policy.Rules {
		if r.Class == policy.Read && r.Action == policy.Allow && !r.FromPermit() {
			l.facts.Locate(r, func(base, _ string) {
				projectClosed = projectClosed || l.inProject(base) || l.inProject(l.realPath(base))
			})
		}
	}
	total := 0
	for i := range l.policy.Rules {
		r := &l.policy.Rules[i]
		if !grants(*r) {
			continue
		}
		l.facts.Locate(*r, func(base, wildcard string) {
			if base = l.realPath(base); wildcard != "" && (projectClosed || !l.inProject(base)) {
				r.Matches = append(r.Matches, matches(base, wildcard, maxMatches-total)...)
			}
		})
		if total += len(r.Matches); total > maxMatches {
			return fmt.Errorf("%s: the wildcards that grant reading match more than 10,000 paths; name their folder instead", r)
		}
	}
	return nil
}

// folder stands in for os.DirFS, which refuses names that are not UTF-8.
type folder string

func (f folder) Open(name string) (fs.File, error) {
	return os.OpenFile(filepath.Join(string(f), name), os.O_RDONLY|unix.O_DIRECTORY, 0)
}

func (f folder) Stat(name string) (fs.FileInfo, error) {
	return os.Stat(filepath.Join(string(f), name))
}

// matches skips links, which could lead anywhere, and stops soon after the limit.
func matches(base, wildcard string, limit int) []string {
	var found []string
	// What cannot be listed is not granted, so errors need no handling.
	_ = doublestar.GlobWalk(folder(base), wildcard, func(name string, _ fs.DirEntry) error {
		path := filepath.Join(base, name)
		if resolved, err := filepath.EvalSymlinks(path); err == nil && resolved == path {
			found = append(found, path)
		}
		if len(found) > limit {
			return errors.New("too many matches")
		}
		return nil
	}, doublestar.WithNoFollow())
	return found
}
