package limits

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	folderPrefix = "paddock-run-"
	patience     = 5 * time.Second
)

// folder is a cgroup of one sandbox. Its launcher holds a lock on it, which
// tells it from one that a killed launcher left, in whatever pid namespace.
type folder struct {
	path string
	lock *os.File
}

// makeFolder makes a cgroup in parent, after clearing away abandoned ones.
func makeFolder(parent, name string) (*folder, error) {
	sweep(parent)
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, name)
	var err error
	// Another launcher's sweep can take the folder before it is locked.
	for range 20 {
		f := &folder{path: filepath.Join(parent, fmt.Sprintf("%s%.40s-%.8s", folderPrefix, name, rand.Text()))}
		if err = os.Mkdir(f.path, 0o755); err != nil {
			break
		}
		if f.lock, err = lock(f.path, 0); err != nil {
			continue
		}
		if _, err = os.Stat(f.path); err == nil {
			return f, nil
		}
		f.lock.Close()
	}
	return nil, err
}

func sweep(parent string) {
	for _, child := range children(parent) {
		if !strings.HasPrefix(child, folderPrefix) {
			continue
		}
		path := filepath.Join(parent, child)
		if held, err := lock(path, 0); err == nil {
			_ = unix.Rmdir(path) // the kernel refuses while a process is in it
			held.Close()
		}
	}
}

func (f *folder) remove() error {
	defer f.lock.Close()
	// Killed processes take a moment to leave.
	err := retry(patience, unix.EBUSY, func() error { return unix.Rmdir(f.path) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("removing cgroup %s: %w", f.path, err)
	}
	return nil
}

func lock(path string, wait time.Duration) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = retry(wait, unix.EWOULDBLOCK, func() error { return unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
	if err != nil {
		dir.Close()
		return nil, fmt.Errorf("locking cgroup %s: %w", path, err)
	}
	return dir, nil
}

func retry(limit time.Duration, while unix.Errno, try func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(2 * time.Millisecond) {
		if err := try(); !errors.Is(err, while) || !time.Now().Before(deadline) {
			return err
		}
	}
}

func children(parent string) []string {
	entries, _ := os.ReadDir(parent)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func has(dir, file string) bool {
	_, err := os.Stat(filepath.Join(dir, file))
	return err == nil
}

func words(dir, file string) []string {
	data, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(data))
}

// figure reads the number after key, or with no key the file's only one.
func figure(dir, file, key string) int64 {
	previous := ""
	for _, word := range words(dir, file) {
		if previous == key {
			n, _ := strconv.ParseInt(word, 10, 64)
			return n
		}
		previous = word
	}
	return 0
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0)
}
