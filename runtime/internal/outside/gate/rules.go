package gate

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// rules puts the gate's questions to a plan.
type rules struct{ plan *policy.Plan }

func (r rules) protected(path string) bool { return r.plan.Check(policy.Write, path).Protected }

func (r rules) anchors(path string) bool { return r.plan.Anchors(path) }

func (r rules) reason(path string) string {
	if d := r.plan.Check(policy.Write, path); d.Protected {
		return d.Rule
	}
	return "a link on the way to a protected or denied path"
}

// matters reports whether a tree's entry can be of interest: protected, a link in place
// of a protected path's folder, or a gitlink.
func (r rules) matters(root, path, mode string) bool {
	return mode == modeGitlink || r.guardsEntry(filepath.Join(root, path), mode)
}

func (r rules) guards(root string, c change) bool {
	path := filepath.Join(root, c.path)
	return r.guardsEntry(path, c.to.mode) || c.from.mode == modeLink && r.anchors(path)
}

func (r rules) guardsEntry(path, mode string) bool {
	return r.protected(path) || mode == modeLink && r.anchors(path)
}

// writable reports whether a path lies where the sandbox could write, protected or not.
func (r rules) writable(path string) bool {
	if abspath.Within(r.plan.Project, path) || abspath.WithinAny(r.plan.GitDirs, path) {
		return true
	}
	if r.plan.Host.Namespaces && r.private(path) {
		// The host has another folder under this name.
		return false
	}
	return r.plan.Check(policy.Write, path).Permits()
}

// private reports whether a path, as the sandbox saw it, is in one of paddock's own folders.
func (r rules) private(path string) bool {
	if abspath.Within(r.plan.Project, path) || !abspath.WithinAny(r.plan.Private, path) {
		return false
	}
	d := r.plan.Check(policy.Write, path)
	return d.File == ""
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
