// Package gitpath tells from a path alone what it may mean to git. It ignores case, as some file systems do.
package gitpath

import "strings"

// MayMakeRepository reports whether a new entry at path could make its folder a repository, bare or not.
func MayMakeRepository(path string) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	is := func(known string) bool { return strings.EqualFold(name, known) }
	return is(".git") || (is("HEAD") || is("objects") || is("refs") || is("commondir")) && !strings.Contains(path, "/.git/")
}
