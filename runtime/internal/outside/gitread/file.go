package gitread

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	// MaxHashedBytes is the largest file whose content is read.
	MaxHashedBytes      = 64 << 20
	maxConvertibleBytes = 1 << 20
)

// File is what a path in a work tree holds at one moment.
type File struct {
	Version
	// UnixID is the id of the content with CRLF made LF, which git may store instead.
	UnixID string `json:"unix_id,omitempty"`
	// PointerID is the id of what git-lfs would store.
	PointerID string `json:"pointer_id,omitempty"`
	// Convertible is the content, if an attribute could make git store it in yet another form.
	Convertible []byte `json:"convertible,omitempty"`
}

// HasContent is Holds, whether or not the file is executable.
func (f File) HasContent(v Version) bool {
	return !f.Absent() && !v.Absent() && (f.ID == v.ID || f.UnixID == v.ID) && (f.Mode == ModeLink) == (v.Mode == ModeLink)
}

// Holds reports whether git could store the file as v, by converting line ends at most.
func (f File) Holds(v Version) bool { return f.Version == v || f.HasContent(v) && f.Mode == v.Mode }

// FileOf describes content with one of git's modes. long chooses SHA-256 ids.
func FileOf(mode string, content []byte, long bool) File {
	if mode == ModeLink {
		return File{Version: Version{mode, BlobID(content, long)}}
	}
	f := File{Version: Version{Mode: mode}, PointerID: pointerID(content, long)}
	f.ID, f.UnixID = contentIDs(content, long)
	if len(content) <= maxConvertibleBytes && mayConvert(content) {
		f.Convertible = content
	}
	return f
}

// ReadFile reads a path as git would: a folder, or a path beyond a link, is absent.
// What cannot be read gets an id that matches no blob, and changes when the file does.
func ReadFile(path string, long bool) (f File, content []byte) {
	s, ok := StampOf(path)
	if !ok || s.Is(unix.S_IFDIR) {
		return File{}, nil
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err != nil || dir != filepath.Dir(path) {
		return File{}, nil
	}
	mode := ModeFile
	if s.Mode&0o100 != 0 {
		mode = ModeExecutable
	}
	var err error
	switch {
	case s.Is(unix.S_IFLNK):
		var target string
		target, err = os.Readlink(path)
		mode, content = ModeLink, []byte(target)
	case s.Is(unix.S_IFREG):
		content, err = gitrepo.ReadRegular(path, MaxHashedBytes)
	default:
		err = gitrepo.ErrNotRegular
	}
	if gitrepo.Absent(err) {
		return File{}, nil
	}
	if err != nil {
		return File{Version: Version{mode, fmt.Sprint(s)}}, nil
	}
	return FileOf(mode, content, long), content
}

// ToUnix makes each CRLF an LF.
func ToUnix(content []byte) []byte { return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")) }

func contentIDs(content []byte, long bool) (id, unixID string) {
	if bytes.Contains(content, []byte("\r\n")) {
		unixID = BlobID(ToUnix(content), long)
	}
	return BlobID(content, long), unixID
}

// NewHash returns the hash that names objects: SHA-256 if long, else SHA-1.
func NewHash(long bool) hash.Hash {
	if long {
		return sha256.New()
	}
	return sha1.New()
}

// BlobID is the id that git gives content.
func BlobID(content []byte, long bool) string { return objectID("blob", content, long) }

func objectID(kind string, content []byte, long bool) string {
	sum := NewHash(long)
	fmt.Fprintf(sum, "%s %d\x00", kind, len(content))
	sum.Write(content)
	return hex.EncodeToString(sum.Sum(nil))
}
