package load

import (
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is where the kernel gives up on a path too.
const maxLinks = 40

// resolver follows links in paths that need not exist, and asks the kernel once about each name.
type resolver struct {
	targets map[string]string // "" for what is not a link
}

// resolve returns the real path, and the links that lead there. A loop resolves to path itself.
func (r *resolver) resolve(path string) (resolved string, links []string) {
	resolved = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target := r.target(next)
		if target == "" {
			resolved = next
			continue
		}
		if links = append(links, next); len(links) > maxLinks {
			return path, links
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, links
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

func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
