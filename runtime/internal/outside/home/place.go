package home

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Folders lists the person's own folders in HOME, for Facts.HomeFolders. A sandbox that could make
// one of those names would take its private folder for the host's, and its work would seem to vanish.
// A name that the private HOME already uses stays its own.
func Folders(hostHome, private string) (folders []string) {
	entries, _ := os.ReadDir(hostHome)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return view.KeptByTools(e.Name()) || e.Type().IsRegular() })
	if len(entries) == 0 {
		return nil
	}
	own, _ := os.ReadDir(private)
	for _, entry := range entries {
		used := slices.ContainsFunc(own, func(e fs.DirEntry) bool {
			return e.Name() == entry.Name() && e.IsDir() && !isEmpty(filepath.Join(private, e.Name()))
		})
		if !used {
			folders = append(folders, policy.HomeFolder(entry.Name()))
		}
	}
	return folders
}

// Tidy removes the links and empty files that init made in the private HOME for a run's mounts, unless
// another sandbox shares it. Under another policy they would pass for the person's files.
func Tidy(private, hostHome string, mounts []wire.Mount, use *os.File) {
	root, err := os.OpenRoot(private)
	if err != nil {
		return
	}
	defer root.Close()
	for _, m := range mounts {
		name, inHome := strings.CutPrefix(m.Path, hostHome+"/")
		if !inHome || !m.Create || m.Kind != wire.Bind && m.Kind != wire.Link {
			continue
		}
		info, err := root.Lstat(name)
		if err == nil && (info.Mode().Type() == fs.ModeSymlink || info.Mode().IsRegular() && info.Size() == 0) {
			if !state.Alone(use) {
				return
			}
			_ = root.Remove(name)
		}
	}
}
