package wire

import (
	"bytes"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
)

const (
	// MaxContent is the size of the largest protected file that is judged by its content.
	MaxContent = 16 << 20
	// ExactOpen is a flag that means nothing to open(2). With it, a protected file is refused at
	// the open and gets no stand-in, so a probe learns of the rule and proposes nothing.
	ExactOpen = syscall.O_ASYNC
)

// Content is what a path holds. It is a private copy, which no sandbox can change.
type Content struct {
	// Mode has the type and the permissions, and is 0 for a path that is absent.
	Mode uint32
	// Data is a symlink's target, and empty for a folder.
	Data []byte
}

// Is reports whether the content has the given type, such as S_IFREG.
func (c Content) Is(format uint32) bool { return c.Mode&syscall.S_IFMT == format }

// Absent reports whether there is nothing.
func (c Content) Absent() bool { return c.Mode == 0 }

// Equal compares type, permissions and data.
func (c Content) Equal(other Content) bool {
	return c.Mode == other.Mode && bytes.Equal(c.Data, other.Data)
}

// ContentChange is one protected path going from one content to another.
type ContentChange struct {
	Path     string
	Old, New Content
	// From is the protected path from which New is moved here, or "".
	From string
	// Role is what git makes of the path once the call is done, and GitFolder the folder that gives it.
	Role      gitpath.Role
	GitFolder string
	// Awakens says that the file is there already, and the call makes its folder a git folder.
	Awakens bool
}

// Changes asks whether all that one call does to protected paths may land.
type Changes struct {
	List []ContentChange
	// Moved is the path that the call renames, or "".
	Moved  string
	Writer Writer
	Manner Manner
}

// Writer is the process that makes a change, by its own account.
type Writer struct {
	PID int
	// Args and ParentArgs are the start of its command line, and of its parent's.
	Args, ParentArgs []string
}

// Manner says what a refusal of content leads to.
type Manner uint8

// The manners.
const (
	// Waiting makes a proposal. The program waits for the answer, so the person may be asked.
	Waiting Manner = iota
	// Late makes a proposal. The program has gone on, so the answer must come at once.
	Late
	// Trial leaves no trace: the program may not have finished writing.
	Trial
)

// WorkTree is a folder that has a `.git`, or is about to get one.
type WorkTree struct {
	// DotGit is where that lies now, and Pointer its content if it is a file that is yet to be written.
	Top, DotGit string
	Pointer     []byte
}
