package initproc

import (
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/remove"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/mounts"
)

// tempFolder is the host's folder of the sandbox's temporary files. The launcher removes it, unless it was killed.
type tempFolder struct {
	parent *os.Root
	name   string
}

// openTemp must come before the host's tree is out of reach.
func openTemp(root *mounts.Root, path string) tempFolder {
	if path == "" {
		return tempFolder{}
	}
	parent, _ := os.OpenRoot(root.HostPath(filepath.Dir(path))) // otherwise the next launch removes it
	return tempFolder{parent, filepath.Base(path)}
}

// remove sees the host's own view of the folder, in which nothing of the sandbox's is mounted.
func (t tempFolder) remove() {
	if t.parent != nil {
		_ = remove.In(t.parent, t.name)
	}
}
