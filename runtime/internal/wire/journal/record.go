// Package journal is the record of what a run changed, with the content that the changes replaced.
// Init writes it while the run lasts, and undo adds to it. A journal is a folder:
//
//	log     the records, each written before its change is made
//	pack    small contents, end to end
//	kept/   removed files as hard links, and copies of large ones
//
// There is one writer at a time, and any number of readers.
package journal

import (
	"errors"

	"golang.org/x/sys/unix"
)

// The names in a journal's folder.
const (
	LogFile    = "log"
	packFile   = "pack"
	keptFolder = "kept"
)

// Kind is what a record tells of. The numbers are stored.
type Kind uint8

// The changes.
const (
	// Create puts something new at Path, in place of File if there is one.
	Create Kind = iota + 1
	// Link gives the file at From the further name Path.
	Link
	// Write opens or truncates the file at Path.
	Write
	// Attr changes a mode, an owner, times or extended attributes.
	Attr
	Remove
	// Move renames From to Path, in place of File if there is one.
	Move
	Exchange
)

// The records that change nothing.
const (
	// Enter describes the folder at Path before the first change in it moves its time.
	Enter Kind = iota + 16
	// Left describes a file as the change at Ref left it.
	Left
	// Checkpoint is a moment to come back to. Path is its label.
	Checkpoint
	// End says that every record before it has its outcome: the run, or an undo, is over.
	End
)

// Changes reports whether a record of this kind stands for a change to the tree.
func (k Kind) Changes() bool { return k < Enter }

// Flags qualify a record. The numbers are stored.
type Flags uint16

const (
	// ByPerson marks what did not come from the sandbox: an undo, a proposal, a checkpoint made by hand.
	ByPerson Flags = 1 << iota
	// StillOpen marks a Left that gives only the file's identity, as the run can still write to it.
	StillOpen
	// Foreign marks a Left that came too late: someone else had changed the file already.
	Foreign
	// OfUndo marks the Checkpoint with which an undo begins.
	OfUndo
	// Whole marks the End of an undo that took back all of a run, or all of the undo before it.
	Whole
)

// Record is one entry of the log.
type Record struct {
	// At is the record's place in the log, by which others refer to it.
	At    int64
	Kind  Kind
	Flags Flags
	// Time is in nanoseconds since 1970, like every time in a journal.
	Time int64
	// Path and From are absolute, and lead through no symlink.
	Path, From string
	// File and Source are what Path and From held before the change.
	File, Source State
	// Content is File's.
	Content Content
	Ref     int64
}

// Has reports whether the record carries a flag.
func (r *Record) Has(flag Flags) bool { return r.Flags&flag != 0 }

// ID identifies a file. Inode numbers are reused, hence the time of birth, which is 0 where unknown.
type ID struct {
	Device, Inode uint64
	Born          int64
}

// State describes a file of any type. The zero State is nothing at all.
type State struct {
	ID
	Mode, UID, GID, Links       uint32
	Size                        int64
	Accessed, Modified, Changed int64
	Xattrs                      Span
}

// Exists reports whether s describes something.
func (s *State) Exists() bool { return s.Mode != 0 }

// Is reports whether s has this S_IFMT type.
func (s *State) Is(format uint32) bool { return s.Mode&unix.S_IFMT == format }

// Span is a part of the pack.
type Span struct{ Offset, Size int64 }

// Keeping is how a content was kept. The numbers are stored.
type Keeping uint8

const (
	// Skipped content was not needed: there is none, or the run wrote it since the last checkpoint.
	Skipped Keeping = iota
	// Packed content lies in the pack. A symlink's is its target.
	Packed
	// Linked content is the very file, under a name in the journal.
	Linked
	// Copied content is a file of its own in the journal.
	Copied
	// Lost content was too large, or could not be read.
	Lost
)

// Content says where a file's content is kept.
type Content struct {
	How Keeping
	// Span is for Packed content. For a file in the journal, Offset tells apart the versions of an inode.
	Span
}

// Kept reports whether the content can be read back.
func (c Content) Kept() bool { return c.How != Skipped && c.How != Lost }

// Stat describes the entry name in a folder without following it, or the descriptor itself for "".
// An entry that does not exist has the zero State.
func Stat(folder int, name string) (State, error) {
	var st unix.Statx_t
	err := unix.Statx(folder, name, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st)
	if errors.Is(err, unix.ENOENT) {
		return State{}, nil
	}
	if err != nil {
		return State{}, err
	}
	return State{
		ID: IDOf(&st), Mode: uint32(st.Mode), UID: st.Uid, GID: st.Gid, Links: st.Nlink, Size: int64(st.Size),
		Accessed: nanoseconds(st.Atime), Modified: nanoseconds(st.Mtime), Changed: nanoseconds(st.Ctime),
	}, nil
}

// identify asks for no times, as that makes the file system take a finer, slower one at the next change.
func identify(folder int, name string) (ID, error) {
	var st unix.Statx_t
	err := unix.Statx(folder, name, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_INO|unix.STATX_BTIME, &st)
	return IDOf(&st), err
}

// IDOf needs a description that has asked for the inode and the time of birth.
func IDOf(st *unix.Statx_t) ID {
	id := ID{Device: unix.Mkdev(st.Dev_major, st.Dev_minor), Inode: st.Ino}
	if st.Mask&unix.STATX_BTIME != 0 {
		id.Born = nanoseconds(st.Btime)
	}
	return id
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
