package abspath

import (
	"path"
	"strings"
)

// Common is the deepest path that is or holds both.
func Common(a, b string) string {
	for a != "/" && !Within(a, b) {
		a = path.Dir(a)
	}
	return a
}

// PartOf is the top folder of root that a path lies in, or else the path's own folder.
func PartOf(root, name string) string {
	folder := path.Dir(name)
	if rest, inRoot := strings.CutPrefix(folder, root+"/"); inRoot {
		top, _, _ := strings.Cut(rest, "/")
		return root + "/" + top
	}
	return folder
}
