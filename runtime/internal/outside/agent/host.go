package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/links"
)

// maxFile bounds a settings file. An agent's own state file can grow to many megabytes.
const maxFile = 64 << 20

// machine is the spec.Host of a launch.
type machine struct {
	Launch
	// key makes the stand-ins. Until ReadyState has run there is none, which does for a plan.
	key []byte
}

func newMachine(l Launch) machine {
	key, _ := readHost(filepath.Join(l.State, keyFile))
	return machine{l, key}
}

func (machine) Real(path string) string { return abspath.Real(path) }

func (machine) Read(path string) ([]byte, error) { return readHost(path) }

func (l machine) ReadState(name string) []byte {
	root, err := os.OpenRoot(l.Layout.Agent.Host)
	if err != nil {
		return nil
	}
	defer root.Close()
	return folder{root}.read(name, maxFile)
}

func (machine) List(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (machine) Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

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

// ReadNamed reads a file that the command line names. A sandbox could have
// turned one in the project into a link to a secret, so no link may leave it.
func (l machine) ReadNamed(path string) (data []byte, inProject bool, err error) {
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
