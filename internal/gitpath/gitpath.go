// Package gitpath tells from a path alone what it may mean to git. It ignores case, as some file systems do.
package gitpath

import "strings"

// MayHoldRefs reports whether a change at path could move a ref of the project's repository or a
// submodule's. gitDirs are the project's git folders that lie outside it.
func MayHoldRefs(project string, gitDirs []string, path string) bool {
	rest, ok := cutFolder(path, project)
	if ok {
		rest, ok = cutFolder(rest, "/.git")
	}
	for i := 0; !ok && i < len(gitDirs); i++ {
		rest, ok = cutFolder(path, gitDirs[i])
	}
	return ok && strings.Contains(strings.ToLower(rest), "ref")
}

func cutFolder(path, dir string) (rest string, ok bool) {
	if len(path) <= len(dir) || path[len(dir)] != '/' || !strings.EqualFold(path[:len(dir)], dir) {
		return "", false
	}
	return path[len(dir):], true
}

// MayMakeRepository reports whether a new entry at path could make its folder a repository, bare or not.
func MayMakeRepository(path string) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	is := func(known string) bool { return strings.EqualFold(name, known) }
	return is(".git") || (is("HEAD") || is("objects") || is("refs") || is("commondir")) && !strings.Contains(path, "/.git/")
}
