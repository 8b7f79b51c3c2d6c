package load

import (
	"cmp"
	"os"

	"github.com/paddock-sandbox/paddock/internal/links"
)

// resolver follows links in paths that need not exist, and asks the kernel once about each name.
type resolver struct {
	targets map[string]string // "" for what is not a link
}

// resolve returns the real path, and the links that lead there. A loop resolves to path itself.
func (r *resolver) resolve(path string) (resolved string, through []string) {
	resolved, way := links.Follow(path, func(name, _ string) (string, bool) { return r.target(name), true })
	return cmp.Or(resolved, path), links.Paths(way)
}

func (r *resolver) target(path string) string {
	target, known := r.targets[path]
	if !known {
		if r.targets == nil {
			r.targets = map[string]string{}
		}
		target, _ = os.Readlink(path)
		r.targets[path] = target
	}
	return target
}
