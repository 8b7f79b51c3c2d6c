package wire

// MountKind is the type of one set-up operation.
type MountKind int

const (
	// Bind shows the host's Source.
	Bind MountKind = iota
	// Link is a symbolic link to Source.
	Link
	// Scratch is an empty, writable folder: the host's Source, or a tmpfs of ShmSize if there is none.
	Scratch
	// Scaffold is a read-only tmpfs that only leads to the mounts below it.
	Scaffold
	// Proc and Dev are /proc and /dev.
	Proc
	Dev
	// MaskSources is the folder MaskFolder, which holds what masks are made from.
	MaskSources
	// Home is the private HOME, which the host keeps at Source.
	Home
	// Cache shows the host's Source, and keeps all changes to it in the Layers.
	Cache
)

// ShmSize is the most that /dev/shm holds, in bytes.
const ShmSize = 512 << 20

// MaskFolder is where the MaskSources operation must be placed.
const MaskFolder = "/run/paddock/masks"

// Mount is one operation.
type Mount struct {
	Kind         MountKind
	Path, Source string
	Write        bool
	// Create is set where Path lies on one of the sandbox's own file systems. Anywhere
	// else, making a mount point would make a file on the host.
	Create bool
}

// Devices are the host's device files that every sandbox may read and write.
func Devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
}
