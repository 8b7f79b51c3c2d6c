package proposal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// stagedName is protected in every folder, so a running sandbox can neither open nor
// swap the staged file before it is renamed into place.
const stagedName = "paddock.toml"

// target is the file that a proposal is for, as it is now.
type target struct {
	exists  bool
	content []byte
	stat    unix.Stat_t
}

func (t target) digest() string {
	if !t.exists {
		return ""
	}
	sum := sha256.Sum256(t.content)
	return hex.EncodeToString(sum[:])
}

// executable reports whether a new file is to be made so.
func (p Proposal) executable() bool { return p.Base == "" && bytes.HasPrefix(p.Content, []byte("#!")) }

const folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// openFolder reaches the file's folder one name at a time, following no link. With put, it makes those that are missing.
func (p Proposal) openFolder(put history.Put) (int, error) {
	dir, err := unix.Open(string(p.Root), folderFlags, 0)
	if err != nil {
		return -1, fmt.Errorf("%s: %w", p.Root, err)
	}
	path := string(p.Root)
	for name := range strings.SplitSeq(filepath.Dir(p.Path), "/") {
		if path = filepath.Join(path, name); put != nil && unix.Fstatat(dir, name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) != nil {
			_ = put(journal.Entry{Folder: dir, Name: name, Path: path}, func() error { return unix.Mkdirat(dir, name, 0o777) })
		}
		next, err := unix.Openat(dir, name, folderFlags, 0)
		unix.Close(dir)
		if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
			return -1, fmt.Errorf("%s: %s is a link or a file, not a folder, and a proposal follows no link", p.Path, name)
		}
		if err != nil {
			return -1, fmt.Errorf("%s: %w", p.Path, err)
		}
		dir = next
	}
	return dir, nil
}

func (p Proposal) current() (target, error) {
	dir, err := p.openFolder(nil)
	if errors.Is(err, unix.ENOENT) {
		return target{}, nil
	}
	if err != nil {
		return target{}, err
	}
	defer unix.Close(dir)
	return p.readIn(dir)
}

func (p Proposal) readIn(dir int) (t target, err error) {
	fd, err := unix.Openat(dir, filepath.Base(p.Path), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, unix.ENOENT):
		return t, nil
	case errors.Is(err, unix.ELOOP):
		return t, fmt.Errorf("%s is a link, and a proposal follows no link", p.Path)
	case err != nil:
		return t, fmt.Errorf("%s: %w", p.Path, err)
	}
	file := os.NewFile(uintptr(fd), p.Path)
	defer file.Close()
	if err := unix.Fstat(fd, &t.stat); err != nil {
		return t, fmt.Errorf("%s: %w", p.Path, err)
	}
	if t.stat.Mode&unix.S_IFMT != unix.S_IFREG || t.stat.Size > MaxBytes {
		return t, fmt.Errorf("%s is not a regular file of at most 1 MiB, so it cannot be proposed", p.Path)
	}
	t.exists = true
	t.content, err = io.ReadAll(io.LimitReader(file, MaxBytes+1))
	return t, err
}

func (p Proposal) checkUnchanged(t target, err error) error {
	if err == nil && t.digest() != p.Base {
		return fmt.Errorf("%s has changed since proposal %s was made, so nothing was written.\n"+
			"  Have it proposed again, or merge by hand from `paddock proposals show %s`", p.Path, p.ID, p.ID)
	}
	return err
}

func (p Proposal) write(put history.Put) error {
	if p.Version == patchVersion {
		return p.writePatch()
	}
	old, err := p.current()
	if err := p.checkUnchanged(old, err); err != nil {
		return err
	}
	dir, err := p.openFolder(put)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	stageName := ".paddock-apply-" + p.ID + "-" + fmt.Sprint(os.Getpid())
	if err := unix.Mkdirat(dir, stageName, 0o700); err != nil {
		return fmt.Errorf("cannot write beside %s: %w", p.Path, err)
	}
	defer func() { _ = unix.Unlinkat(dir, stageName, unix.AT_REMOVEDIR) }()
	stage, err := unix.Openat(dir, stageName, folderFlags, 0)
	if err != nil {
		return fmt.Errorf("cannot write beside %s: %w", p.Path, err)
	}
	defer unix.Close(stage)
	defer func() { _ = unix.Unlinkat(stage, stagedName, 0) }()
	if err := p.stage(stage, old); err != nil {
		return fmt.Errorf("cannot write beside %s: %w", p.Path, err)
	}
	// Again, because syncing took time in which an editor may have saved.
	if err := p.checkUnchanged(p.readIn(dir)); err != nil {
		return err
	}
	if !stillAt(dir, stageName, stage) {
		return fmt.Errorf("something moved the folder in which %s was being prepared, so nothing was written; stop the sandbox and apply it again", p.Path)
	}
	entry := journal.Entry{Folder: dir, Name: filepath.Base(p.Path), Path: filepath.Join(string(p.Root), p.Path)}
	if err := put(entry, func() error { return unix.Renameat(stage, stagedName, dir, entry.Name) }); err != nil {
		return fmt.Errorf("cannot replace %s: %w", p.Path, err)
	}
	_ = unix.Fsync(dir)
	return nil
}

// stillAt matters because a sandbox can move the stage while it is empty, to where stagedName is not protected.
func stillAt(dir int, name string, fd int) bool {
	var named, held unix.Stat_t
	return unix.Fstatat(dir, name, &named, unix.AT_SYMLINK_NOFOLLOW) == nil && unix.Fstat(fd, &held) == nil &&
		named.Dev == held.Dev && named.Ino == held.Ino
}

func (p Proposal) stage(dir int, old target) error {
	mode := uint32(0o666)
	if p.executable() {
		mode = 0o777
	}
	fd, err := unix.Openat(dir, stagedName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), p.Path)
	_, err = file.Write(p.Content)
	if err == nil && old.exists {
		// Only root can give a file away; anyone else keeps the group at best.
		if file.Chown(int(old.stat.Uid), int(old.stat.Gid)) != nil {
			_ = file.Chown(-1, int(old.stat.Gid))
		}
		err = unix.Fchmod(fd, old.stat.Mode&0o777)
	}
	return errors.Join(err, file.Sync(), file.Close())
}
