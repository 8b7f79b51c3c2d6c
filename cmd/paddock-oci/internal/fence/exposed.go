package fence

import (
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Protect keeps the sandbox from changing these files of the host's, which decide
// how later containers are confined, wherever the bundle's mounts show them.
func (f *Fence) Protect(spec *specs.Spec, files []string) {
	var paths []string
	for _, file := range files {
		// A link can be replaced as well as its target.
		paths = append(paths, filepath.Join(realPath(filepath.Dir(file)), filepath.Base(file)), realPath(file))
	}
	for _, mount := range append([]specs.Mount{{Source: spec.Root.Path, Destination: "/"}}, spec.Mounts...) {
		source := realPath(mount.Source)
		for _, path := range paths {
			if below, err := filepath.Rel(source, path); err == nil && filepath.IsLocal(below) {
				f.protected = append(f.protected, filepath.Join("/", mount.Destination, below))
			}
		}
	}
}

// realPath resolves as much of a path as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if real, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return real
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}
