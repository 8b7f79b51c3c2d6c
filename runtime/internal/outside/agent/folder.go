package agent

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/links"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// maxFile bounds a settings file. Claude's own state file grows to many megabytes.
const maxFile = 64 << 20

// folder is an agent's folder. Sandboxes write it, so every name in it may be
// a link, a pipe or a tree that was put there to mislead this process.
type folder struct{ *os.Root }

func openFolder(path string) (folder, error) {
	if err := errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, 0o700)); err != nil {
		return folder{}, err
	}
	root, err := os.OpenRoot(path)
	return folder{root}, err
}

// read returns a plain file's content, or nil for anything else.
func (f folder) read(name string, limit int64) []byte {
	if info, err := f.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := f.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	data, _ := readAll(file, limit)
	return data
}

// write leaves a file that is already right alone, since a concurrent sandbox
// may have it mounted. A second link to it would be a way round its protection.
func (f folder) write(name string, data []byte) error {
	if info, err := f.Lstat(name); err == nil && info.Sys().(*syscall.Stat_t).Nlink == 1 {
		if old := f.read(name, int64(len(data))); old != nil && bytes.Equal(old, data) {
			return nil
		}
	}
	return f.replace(name, func(temp string) error {
		file, err := f.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return errors.Join(err, file.Close())
	})
}

func (f folder) link(name, target string) error {
	if old, err := f.Readlink(name); err == nil && old == target {
		return nil
	}
	return f.replace(name, func(temp string) error { return f.Symlink(target, temp) })
}

// makeDir makes name a real folder, whatever it is now.
func (f folder) makeDir(name string) error {
	if info, err := f.Lstat(name); err == nil && !info.IsDir() {
		if err := f.remove(name); err != nil {
			return err
		}
	}
	return errors.Join(f.MkdirAll(name, 0o700), f.Chmod(name, 0o700))
}

func (f folder) replace(name string, create func(temp string) error) error {
	temp := ".paddock-" + rand.Text()
	err := create(temp)
	if info, statErr := f.Lstat(name); err == nil && statErr == nil && info.IsDir() {
		err = f.remove(name)
	}
	if err == nil {
		err = f.Rename(temp, name)
	}
	if err != nil {
		_ = f.Remove(temp)
	}
	return err
}

func (f folder) remove(name string) error { return state.RemoveIn(f.Root, name) }

func readAll(file *os.File, limit int64) ([]byte, error) {
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", file.Name())
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes", file.Name(), limit)
	}
	return data, err
}

// readHost reads one of the user's own files. A missing one is nil.
func readHost(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	data, err := readAll(file, maxFile)
	return withoutBOM(data), err
}

// readNamed reads a file that the command line names. A sandbox could have
// turned one in the project into a link to a secret, so no link may leave it.
func (l Launch) readNamed(path string) (data []byte, inProject bool, err error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.Dir, path)
	}
	var file *os.File
	entered, inProject := l.entersProject(path)
	if inProject {
		relative, _ := filepath.Rel(l.Project, entered)
		var root *os.Root
		if root, err = os.OpenRoot(l.Project); err != nil {
			return nil, true, err
		}
		defer root.Close()
		file, err = root.OpenFile(relative, os.O_RDONLY|unix.O_NONBLOCK, 0)
	} else {
		file, err = os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	}
	if err != nil {
		return nil, inProject, err
	}
	data, err = readAll(file, maxFile)
	return withoutBOM(data), inProject, err
}

// entersProject follows the links in an absolute path until it reaches the
// project, beyond which a sandbox may have chosen them, and returns it from there.
func (l Launch) entersProject(path string) (entered string, ok bool) {
	links.Follow(path, func(name, rest string) (string, bool) {
		target, _ := os.Readlink(name)
		switch whole := filepath.Join(name, rest); {
		case !abspath.Within(l.Project, name):
		case abspath.Within(l.Project, whole):
			entered = whole
		case target != "":
			entered = name
		}
		return target, entered == ""
	})
	return entered, entered != ""
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
