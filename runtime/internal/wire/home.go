package wire

import "path/filepath"

// Layers says where the changes to Cache mounts are kept.
type Layers struct {
	// Folder is on the host, and this run's alone.
	Folder string
	// Home is the host's HOME, in which most caches lie.
	Home string
}

// Upper is the folder of the changes to a host folder.
func (l Layers) Upper(lower string) string { return filepath.Join(l.Folder, "upper", lower) }

// Redirect makes the name From lead to the private folder To, in a sandbox that has no mounts.
type Redirect struct {
	From, To string
	// File says that To is a file, which stands in even for one that the sandbox may read.
	File bool
	// Fill is the host's cache from which To is filled, or "". To then lies in Home, the private HOME.
	Fill, Home string
}

// EmptyFolder, in Setup.Temp, is what the project's parents list as where there are no mounts.
const EmptyFolder = "empty"
