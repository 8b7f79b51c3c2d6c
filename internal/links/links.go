// Package links follows the symbolic links in a path as the kernel would. Its caller does the looking.
package links

import (
	"path"
	"strings"
)

// maxLinks is the kernel's limit for one lookup.
const maxLinks = 40

// maxLength bounds a real path, as each step costs its length. The kernel can be asked about half as much.
const maxLength = 8192

// Link is a symbolic link on the way.
type Link struct{ Path, Target string }

// Look is asked about each name on the way, whose folder is a real path, with what is left to follow.
// target is "" for what is not a link. Unless proceed is set, the walk ends there.
type Look func(name, rest string) (target string, proceed bool)

// Follow returns where an absolute path leads, and the links that lead there.
// real is "" if they make a loop or an endless path, or if look ended the walk.
func Follow(abs string, look Look) (real string, way []Link) {
	real = "/"
	for rest := abs; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := path.Join(real, name)
		if next == real {
			continue
		}
		if len(next) > maxLength {
			return "", way
		}
		target, proceed := look(next, rest)
		switch {
		case !proceed || target != "" && len(way) == maxLinks:
			return "", way
		case target == "":
			real = next
			continue
		case path.IsAbs(target):
			real = "/"
		}
		way, rest = append(way, Link{next, target}), target+"/"+rest
	}
	return real, way
}

// FollowFolder is Follow for an act on the last name itself, such as removing it.
func FollowFolder(abs string, look Look) (real string, way []Link) {
	folder, last := path.Split(abs)
	if real, way = Follow(folder, look); real == "" {
		return "", way
	}
	return path.Join(real, last), way
}

// Paths returns where the links are.
func Paths(way []Link) (paths []string) {
	for _, link := range way {
		paths = append(paths, link.Path)
	}
	return paths
}
