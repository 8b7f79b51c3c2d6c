package gate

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
	maxHashedBytes = 64 << 20
	maxKeptBytes   = 1 << 20
)

// file is what a path in a work tree holds at one moment.
type file struct {
	version
	// unixID is the id of the content with CRLF made LF, which git may store instead.
	unixID string
	// pointerID is the id of what git-lfs would store.
	pointerID string
	// content is kept only if an attribute could make git store it in yet another form.
	content string
	stamp   stamp
}

func (f file) hasContent(v version) bool {
	return !f.absent() && (f.id == v.id || f.unixID == v.id) && (f.mode == modeLink) == (v.mode == modeLink)
}

func (f file) holds(v version) bool { return f.version == v || f.hasContent(v) && f.mode == v.mode }

// readFile reads a path as git would: a folder, or a path beyond a link, is absent.
// What cannot be read gets an id that matches no blob, and changes when the file does.
func readFile(path string, long bool) file {
	s, ok := stampOf(path)
	if !ok || s.is(unix.S_IFDIR) {
		return file{}
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err != nil || dir != filepath.Dir(path) {
		return file{}
	}
	f := file{version: version{modeFile, fmt.Sprint(s)}, stamp: s}
	if s.is(unix.S_IFLNK) {
		if target, err := os.Readlink(path); err == nil {
			f.version = version{modeLink, blobID([]byte(target), long)}
		}
		return f
	}
	if s.Mode&0o100 != 0 {
		f.mode = modeExecutable
	}
	if !s.is(unix.S_IFREG) {
		return f
	}
	if content, err := gitrepo.ReadRegular(path, maxHashedBytes); err == nil {
		f.id, f.unixID = contentIDs(content, long)
		f.pointerID = pointerID(content, long)
		if len(content) <= maxKeptBytes && mayConvert(content) {
			f.content = string(content)
		}
	}
	return f
}

func contentIDs(content []byte, long bool) (id, unixID string) {
	if bytes.Contains(content, []byte("\r\n")) {
		unixID = blobID(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), long)
	}
	return blobID(content, long), unixID
}

func newHash(long bool) hash.Hash {
	if long {
		return sha256.New()
	}
	return sha1.New()
}

func blobID(content []byte, long bool) string {
	sum := newHash(long)
	fmt.Fprintf(sum, "blob %d\x00", len(content))
	sum.Write(content)
	return hex.EncodeToString(sum.Sum(nil))
}
