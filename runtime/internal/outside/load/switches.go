package load

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// A sandbox can switch a project's policy file to another of the person's versions, which may have fewer
// limits. So each switch is kept, until the person next trusts the project, as a file that is named
// NEW-OLD by the digests of the two versions and holds the old one.

// These stand for the digest of a new version that has no text, or whose text is not known.
const (
	removed = "removed"
	unknown = "unknown"
)

func switchesDir(trustDir, project string) string {
	return filepath.Join(trustDir, digest([]byte(project))+".switches-v1")
}

// Switches records the policy files that one run replaces. It is safe for concurrent use.
type Switches struct {
	TrustDir, Project string

	mu sync.Mutex
	// theirs is the last content that somebody else gave each path, and landed has the versions put there since.
	theirs map[string][]byte
	landed map[[2]string]bool
}

// Note is called before a path gets a mode, as stat gives it, and content. Mode 0 removes it.
// Paths that hold no policy are ignored.
func (s *Switches) Note(path string, mode uint32, content []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.theirs == nil {
		// The project's file may be a link.
		own := abspath.Real(filepath.Join(s.Project, ProjectFile))
		s.theirs, s.landed = map[string][]byte{own: nil}, map[[2]string]bool{}
	}
	project := filepath.Dir(path)
	if _, known := s.theirs[path]; filepath.Base(path) != ProjectFile {
		if project = s.Project; !known {
			return nil
		}
	}
	if now, err := readSmallFile(path); err == nil && !s.landed[[2]string{path, digest(now)}] {
		s.theirs[path] = now
	}
	next := digest(content)
	switch {
	case mode == 0:
		next = removed
	case mode&syscall.S_IFMT == syscall.S_IFLNK:
		next = unknown
	}
	old := s.theirs[path]
	if old == nil || next == digest(old) {
		return nil
	}
	s.landed[[2]string{path, next}] = true
	_, err := keepSwitch(switchesDir(s.TrustDir, project), next, old)
	return err
}

func keepSwitch(dir, next string, old []byte) (path string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path = filepath.Join(dir, next+"-"+digest(old))
	return path, state.WriteFile(path, old, 0o600)
}

// Switching records what change, which may be killed at any point, does to a project's policy file.
func Switching(trustDir, project string, change func() error) error {
	file, dir := filepath.Join(project, ProjectFile), switchesDir(trustDir, project)
	old, err := readSmallFile(file)
	if err != nil {
		return change()
	}
	provisional, err := keepSwitch(dir, unknown, old)
	if err != nil {
		return err
	}
	failure, next := change(), removed
	if now, err := readSmallFile(file); err == nil {
		next = digest(now)
	}
	if next != digest(old) {
		_, err = keepSwitch(dir, next, old)
	}
	if err == nil {
		err = os.Remove(provisional)
	}
	return errors.Join(failure, err)
}

// loosenings lists what the project's file permits beyond the versions that were replaced to put it there.
func (l *loaded) loosenings(dir string) (found []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	current, below := removed, l.layers
	if l.projectText != nil {
		current, below = digest(l.projectText), l.layers[:len(l.layers)-1]
	}
	for _, entry := range entries {
		if next, _, _ := strings.Cut(entry.Name(), "-"); next != current && next != unknown {
			continue
		}
		text, err := readSmallFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("cannot tell what %s was before a run replaced it: %w", ProjectFile, err)
		}
		// No run could start under a version that does not parse.
		if before, err := policy.Parse("the earlier "+ProjectFile, text); err == nil {
			found = append(found, policy.Loosenings(below, before, l.projectPolicy, l.Options, l.facts)...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found), err
}
