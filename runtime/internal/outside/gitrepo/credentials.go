package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy/content"
)

// Credentials returns the real paths of the config files that hold a credential, among those of r's
// checkouts, which may be nil, and those of the repositories at or just below each of the folders.
// A launch walks no whole tree, so one that lies deeper is not found.
func Credentials(r *Repo, home string, folders []string) []string {
	var queue []string
	if r != nil {
		for _, c := range r.Checkouts {
			queue = append(queue, c.CommonDir+"/config", c.GitDir+"/config.worktree")
		}
	}
	for _, dir := range nearbyRepositories(folders) {
		queue = append(queue, dir+"/config")
	}
	var found []string
	in, seen := inspection{home: home}, map[string]bool{}
	for ; len(queue) > 0 && len(seen) < maxConfigFiles; queue = queue[1:] {
		name := filepath.Clean(queue[0])
		if seen[name] {
			continue
		}
		seen[name] = true
		data, _ := ReadRegular(name, maxConfigBytes) // what cannot be read here cannot be inside
		if text := string(data); content.WithoutCredentials(text) != text {
			if real, err := filepath.EvalSymlinks(name); err == nil && !slices.Contains(found, real) {
				found = append(found, real)
			}
		}
		settings, _ := ParseConfig(data)
		for _, s := range settings {
			if isInclude(s) {
				queue = append(queue, in.expand(s.Value, filepath.Dir(name)))
			}
		}
	}
	return found
}

// nearbyRepositories returns git folders, nearest first, for as long as that takes next to no time.
func nearbyRepositories(folders []string) (gitDirs []string) {
	const mostListed, mostEntries = 32, 512
	listed := 0
	// A granted folder of many projects is looked at most closely.
	for _, mostBelow := range []int{512, 96, 32, 0} {
		var below []string
		for _, dir := range folders {
			if strings.HasSuffix(dir, ".git") {
				gitDirs = append(gitDirs, dir)
				continue
			}
			if listed++; listed > mostListed {
				gitDirs = append(gitDirs, dir+"/.git")
				continue
			}
			entries, more, _ := List(dir, mostEntries)
			if more {
				gitDirs = append(gitDirs, dir+"/.git")
			}
			for _, entry := range entries {
				switch name := entry.Name(); {
				case entry.Type()&os.ModeDir == 0 || name == "node_modules":
				case name == ".git":
					gitDirs = append(gitDirs, dir+"/.git")
				case len(below) < mostBelow:
					below = append(below, dir+"/"+name)
				}
			}
		}
		folders = below
	}
	return gitDirs
}
