package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	// The holder of a lock that is a folder touches it every few seconds. One that has not been touched for staleLock has died.
	touchLock = 2 * time.Second
	staleLock = 30 * time.Second
	retryLock = 25 * time.Millisecond
)

// loginFile is the agent's login on the host.
type loginFile struct {
	format *spec.Login
	folder string
}

func (f loginFile) path() string { return abspath.Real(filepath.Join(f.folder, f.format.File)) }

// lock takes the locks that the agent itself holds while it renews.
func (f loginFile) lock(ctx context.Context) (unlock func(), err error) {
	var held []func()
	unlock = func() {
		for _, release := range slices.Backward(held) {
			release()
		}
	}
	// The folder itself orders the launchers, so that no two of them break one stale lock.
	for _, lock := range append([]spec.Lock{{Path: f.folder}}, f.format.Locks(f.folder)...) {
		try := tryFlock
		if lock.IsFolder {
			try = tryFolderLock
		}
		release, err := try(lock.Path)
		for release == nil && err == nil {
			select {
			case <-ctx.Done():
				err = errors.New("another program holds it")
			case <-time.After(retryLock):
				release, err = try(lock.Path)
			}
		}
		if err != nil {
			unlock()
			return nil, fmt.Errorf("cannot take the lock %s: %w", lock.Path, err)
		}
		held = append(held, release)
	}
	return unlock, nil
}

// tryFlock returns nil and no error if another process has the lock.
func tryFlock(path string) (release func(), err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, unix.EISDIR) {
		file, err = os.Open(path)
	}
	if err != nil {
		return nil, err
	}
	// NFS can lock only what is open for writing, which a folder cannot be. The agent's own locks follow.
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil || errors.Is(err, unix.EBADF) {
		return func() { file.Close() }, nil
	}
	if file.Close(); errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return nil, nil
	}
	return nil, err
}

func tryFolderLock(path string) (release func(), err error) {
	if err = os.Mkdir(path, 0o700); errors.Is(err, fs.ErrExist) {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > staleLock {
			return nil, os.Remove(path)
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				_ = os.Remove(path)
				return
			case now := <-time.After(touchLock):
				_ = os.Chtimes(path, now, now)
			}
		}
	}()
	return func() { close(stop); <-stopped }, nil
}

func readJSON(path string) (tree.Map, error) {
	data, err := readHost(path)
	if err != nil {
		return nil, err
	}
	parsed, err := tree.ParseJSON(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}

// writeJSON replaces a file of the host's, or removes it if nothing is left in it.
func writeJSON(path string, content tree.Map) error {
	if path = abspath.Real(path); len(content) == 0 {
		return os.RemoveAll(path)
	}
	data := tree.FormatJSON(content)
	err := state.WriteFile(path, data, 0o600)
	if errors.Is(err, unix.EBUSY) {
		// A container has the file itself mounted, so it cannot be replaced.
		err = os.WriteFile(path, data, 0o600)
	}
	return err
}
