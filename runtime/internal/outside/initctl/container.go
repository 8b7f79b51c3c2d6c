package initctl

import "os"

// StartInContainer starts init with no namespaces of its own. When the caller is
// pid 1 its end ends the tree, and no keeper is needed.
func StartInContainer(binary string, stdio [3]*os.File) (*Process, error) {
	return start(binary, 0, stdio, os.Getpid() != 1)
}
