package policy

import (
	"path"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// InWorkspace reports whether absPath lies directly in a folder that the project names as a
// member of its workspace. A package manager runs what such a folder declares, however it came there.
func (f *Facts) InWorkspace(absPath string) bool { return f.matchesWorkspace(path.Dir(absPath), true) }

// matchesWorkspace reports whether a folder is a member or, unless whole, on the way to one.
func (f *Facts) matchesWorkspace(dir string, whole bool) bool {
	if len(f.Workspaces) == 0 || dir == f.Project || !abspath.Within(f.Project, dir) {
		return false
	}
	names := strings.Split(strings.TrimPrefix(dir[len(f.Project):], "/"), "/")
	for _, pattern := range f.Workspaces {
		if !strings.HasPrefix(pattern, "!") && matchFolders(strings.Split(path.Clean(pattern), "/"), names, whole) {
			return true
		}
	}
	return false
}

// matchFolders follows the package managers, whose wildcards pass over node_modules and dot folders.
func matchFolders(pattern, names []string, whole bool) bool {
	for i, name := range names {
		if i == len(pattern) || name == "node_modules" || strings.HasPrefix(name, ".") && !strings.HasPrefix(pattern[i], ".") {
			return false
		}
		if pattern[i] == "**" {
			return !strings.Contains("/"+strings.Join(names[i:], "/")+"/", "/node_modules/") && !strings.Contains(strings.Join(names[i:], "/"), "/.")
		}
		// Alternatives count as matching anything, which errs towards protection.
		if matches, _ := path.Match(pattern[i], name); !matches && !strings.ContainsAny(pattern[i], "{(") {
			return false
		}
	}
	return !whole || len(names) == len(pattern) || pattern[len(names)] == "**"
}
