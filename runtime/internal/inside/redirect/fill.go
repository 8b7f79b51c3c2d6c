package redirect

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// maxLinks is the kernel's limit for one lookup.
const maxLinks = 40

// hostEntry is what the host's cache had under a name when the sandbox first asked.
type hostEntry struct {
	once   sync.Once
	folder bool
	link   string
}

// fill copies the host's entries on the way to rest. Each name is copied at most once in a run, so
// what the sandbox removes stays removed. A failure leaves the name absent, and the tool downloads it.
func (t *Table) fill(r *wire.Redirect, rest string, links int) {
	if !t.copyOnce(r, "").folder {
		return
	}
	at := ""
	for name := range strings.SplitSeq(strings.TrimPrefix(rest, "/"), "/") {
		if name == "" {
			return
		}
		at += "/" + name
		entry := t.copyOnce(r, at)
		if entry.link != "" && links < maxLinks {
			target := entry.link
			if !path.IsAbs(target) {
				target = path.Dir(r.To+at) + "/" + target
			}
			if next, nextRest, _ := t.find(path.Join(target, rest[len(at):])); next != nil && next.Fill != "" {
				t.fill(next, nextRest, links+1)
			}
		}
		if !entry.folder {
			return
		}
	}
}

// List completes a folder of a cache that is about to be read, given its real path.
func (t *Table) List(dir string) {
	r, rest, moved := t.find(dir)
	if r == nil || moved || !t.copyOnce(r, rest).folder {
		return
	}
	once, _ := t.listed.LoadOrStore(dir, new(sync.Once))
	once.(*sync.Once).Do(func() {
		entries, _ := os.ReadDir(r.Fill + rest)
		for _, entry := range entries {
			t.copyOnce(r, rest+"/"+entry.Name())
		}
	})
}

func (t *Table) copyOnce(r *wire.Redirect, rest string) *hostEntry {
	known, ok := t.filled.Load(r.To + rest)
	if !ok {
		// Only the host's names are remembered, so a sandbox cannot make the record grow without bound.
		if _, err := os.Lstat(r.Fill + rest); err != nil {
			return &hostEntry{}
		}
		known, _ = t.filled.LoadOrStore(r.To+rest, &hostEntry{})
	}
	entry := known.(*hostEntry)
	entry.once.Do(func() {
		if t.plan().Check(policy.Read, r.Fill+rest).Permits() {
			_ = t.copyEntry(r, rest, entry)
		}
	})
	return entry
}

func (t *Table) copyEntry(r *wire.Redirect, rest string, entry *hostEntry) error {
	// No link is followed on the host's side, so the name that was judged is the file that is read.
	from, err := unix.Openat2(unix.AT_FDCWD, r.Fill+rest, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	handle := os.NewFile(uintptr(from), "/proc/self/fd/"+strconv.Itoa(from))
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return err
	}
	// The sandbox writes the private HOME, so no link is followed out of that.
	home, err := os.OpenRoot(r.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	name := (r.To + rest)[len(r.Home)+1:]
	switch info.Mode().Type() {
	case fs.ModeDir:
		entry.folder = true
		return home.MkdirAll(name, info.Mode().Perm()|0o700)
	case fs.ModeSymlink:
		if entry.link, err = os.Readlink(r.Fill + rest); err != nil {
			return err
		}
		return home.Symlink(entry.link, name)
	case 0:
		if own, err := home.Lstat(name); err == nil && own.Mode().IsRegular() && !info.ModTime().After(own.ModTime()) {
			return nil
		}
		return copyFile(handle.Name(), info, home, name)
	}
	return nil
}

// copyFile puts a whole file in place at once, since another run may be reading the same HOME.
func copyFile(source string, info fs.FileInfo, home *os.Root, name string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	draft := ".paddock-copy-" + strconv.FormatUint(rand.Uint64(), 36)
	to, err := home.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	defer home.Remove(draft) //nolint:errcheck // It is gone if all went well.
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Close(), home.Chtimes(draft, time.Time{}, info.ModTime())); err != nil {
		return err
	}
	return home.Rename(draft, name)
}
