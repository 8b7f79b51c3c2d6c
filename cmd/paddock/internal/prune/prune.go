// Package prune chooses and deletes projects' stored state.
package prune

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// Choice says whose state goes. With no Projects, that includes projects whose folder is gone.
type Choice struct {
	Projects  []string
	All       bool
	UnusedFor time.Duration
	DryRun    bool
}

// Apply deletes the chosen state and returns it. A live run's is an error if it was named, and is passed over if not.
func (c Choice) Apply(list []sandbox.Stored) (removed []sandbox.Stored, failures error) {
	if c.UnusedFor < 0 {
		return nil, errors.New("--unused-for must be positive, such as 720h")
	}
	var named []string
	for _, project := range c.Projects {
		root, _ := filepath.Abs(project)
		if real, err := filepath.EvalSymlinks(root); err == nil {
			root = real
		}
		if !slices.ContainsFunc(list, func(s sandbox.Stored) bool { return s.Project == root }) {
			return nil, fmt.Errorf("there is no state for %s; `paddock state` lists the projects", printable.Text(root))
		}
		named = append(named, root)
	}
	removed = []sandbox.Stored{}
	for _, stored := range list {
		if !slices.Contains(named, stored.Project) && (stored.Live || !c.stale(stored)) {
			continue
		}
		if c.DryRun && stored.Live {
			failures = errors.Join(failures, fmt.Errorf("a sandbox is running in %s, so its state would stay", printable.Text(stored.Project)))
			continue
		}
		if !c.DryRun {
			if err := stored.Remove(); err != nil {
				failures = errors.Join(failures, err)
				continue
			}
		}
		removed = append(removed, stored)
	}
	return removed, failures
}

func (c Choice) stale(stored sandbox.Stored) bool {
	if c.All || c.UnusedFor > 0 && time.Since(stored.LastUsed) > c.UnusedFor {
		return true
	}
	// A record that cannot be read may be a newer release's, so it does not count as gone.
	_, err := os.Stat(stored.Project)
	return len(c.Projects) == 0 && stored.Project != "" && errors.Is(err, fs.ErrNotExist)
}
