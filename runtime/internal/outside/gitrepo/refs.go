package gitrepo

import (
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

// MayHoldRefs reports whether a change at path could move a ref of the project's repository or a submodule's.
// It ignores case, as some file systems do.
func MayHoldRefs(facts *policy.Facts, path string) bool {
	rest, ok := cutFolder(path, facts.Project)
	if ok {
		rest, ok = cutFolder(rest, "/.git")
	}
	for i := 0; !ok && i < len(facts.GitDirs); i++ {
		rest, ok = cutFolder(path, facts.GitDirs[i])
	}
	return ok && strings.Contains(strings.ToLower(rest), "ref")
}

func cutFolder(path, dir string) (rest string, ok bool) {
	if len(path) <= len(dir) || path[len(dir)] != '/' || !strings.EqualFold(path[:len(dir)], dir) {
		return "", false
	}
	return path[len(dir):], true
}
