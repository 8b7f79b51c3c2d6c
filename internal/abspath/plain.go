package abspath

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Plain reports whether no part of a clean absolute path is a link, not even one that dangles.
func Plain(path string) bool {
	for ; path != "/" && path != "."; path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return false
		}
	}
	return true
}
