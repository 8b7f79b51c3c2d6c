package agent

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// settings are the names in an agent's folder that the user decides, not the
// sandbox. Each is protected, and is put right at every launch.
type settings struct {
	launch  Launch
	hostDir string
	// A name is a copy, a link to the host, or must be absent.
	copies map[string][]byte
	links  map[string]string
	absent []string
	// mixed are folders of links in which the agent keeps the named entries of its own.
	mixed map[string][]string
	// read are the host's paths that the links lead to, and sources those that were copied.
	read, sources []string
	// named are the same paths as the user's settings spell them, through links.
	named []string
	// listed are folders of code of which only some entries are shared.
	listed []string
	// inHome are the private HOME's links, for hooks and skills that say "~/.claude/...".
	inHome map[string]string
	// usualDir is where the agent's folder is on the host unless a variable moves it.
	usualDir string
}

func newSettings(l Launch, usualName, hostDir string, wanted spec.Settings) *settings {
	s := &settings{
		launch: l, hostDir: hostDir, usualDir: filepath.Join(l.Home, usualName),
		copies: wanted.Copies, links: map[string]string{}, absent: slices.Clone(wanted.Absent), mixed: wanted.Mixed,
		inHome: map[string]string{usualName: l.Layout.Agent.Inside},
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.copies)), s.absent) {
		s.sources = append(s.sources, abspath.Real(filepath.Join(hostDir, name)))
	}
	s.link(wanted.Links...)
	for dir, own := range s.mixed {
		s.linkEach(dir, own)
	}
	s.linkLoose()
	for _, path := range wanted.Shared {
		s.share(path)
	}
	for _, dir := range wanted.Packages {
		s.sharePackage(dir)
	}
	for _, name := range wanted.InHome {
		if real := s.share(filepath.Join(l.Home, name)); real != "" {
			s.inHome[name] = real
		}
	}
	return s
}

// link shares what the host has under these names.
func (s *settings) link(names ...string) {
	for _, name := range names {
		if real := s.share(filepath.Join(s.hostDir, name)); real != "" {
			s.links[name] = real
		} else {
			s.absent = append(s.absent, name)
		}
	}
}

// linkEach shares a folder's entries one by one, so that the agent can add its own.
func (s *settings) linkEach(dir string, own []string) {
	entries, _ := os.ReadDir(filepath.Join(s.hostDir, dir))
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		path := filepath.Join(s.hostDir, name)
		real := s.target(path)
		if real != "" && !slices.Contains(own, entry.Name()) && (entry.Type() != fs.ModeSymlink || leadsToSetting(path, real, 1)) {
			s.links[name] = real
			s.shareTree(real, 1)
		}
	}
}

// linkLoose shares the scripts and Markdown that settings and instructions refer to.
func (s *settings) linkLoose() {
	entries, _ := os.ReadDir(s.hostDir)
	for _, entry := range entries {
		if isProseOrScript(entry.Name()) && !entry.IsDir() && s.links[entry.Name()] == "" {
			s.link(entry.Name())
		}
	}
}

func isProseOrScript(name string) bool {
	return slices.Contains([]string{".md", ".sh", ".py", ".js", ".mjs", ".ts"}, filepath.Ext(name))
}

// share makes a path readable. It returns the real path, or "" if there is nothing to share.
func (s *settings) share(path string) string {
	real := s.target(path)
	if real != "" {
		s.named = append(s.named, path, strings.Replace(path, s.hostDir, s.usualDir, 1))
		s.shareTree(real, 0)
	}
	return real
}

// shareTree also takes the targets of the links just below a path, which is how
// dotfile managers and skill installers lay things out. depth is the path's own
// below its settings folder.
func (s *settings) shareTree(real string, depth int) {
	const maxDepth = 3
	s.read = append(s.read, real)
	if abspath.Within(s.launch.Project, real) {
		return
	}
	_ = filepath.WalkDir(real, func(path string, entry fs.DirEntry, err error) error {
		depth := depth + strings.Count(path[len(real):], "/")
		switch {
		case err != nil:
		case entry.Type() == fs.ModeSymlink:
			if target := s.target(path); target != "" && !abspath.Within(real, target) && leadsToSetting(path, target, depth) {
				s.read, s.named = append(s.read, target), append(s.named, path)
			}
		case entry.IsDir() && depth >= maxDepth:
			return fs.SkipDir
		}
		return nil
	})
}

// leadsToSetting keeps a link in a downloaded skill or plugin from opening
// ~/.ssh. An entry of the user's own folder may lead to a folder of Markdown or
// a setting's file; a deeper link only to prose or a script of its own name.
func leadsToSetting(link, target string, depth int) bool {
	entries, err := os.ReadDir(target)
	switch {
	case err == nil:
		return depth == 1 && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) == ".md" })
	case depth == 1:
		return isProseOrScript(target) || filepath.Ext(target) == ".rules" ||
			filepath.Ext(target) == ".toml" && filepath.Base(filepath.Dir(link)) == "agents"
	}
	return isProseOrScript(target) && filepath.Base(link) == filepath.Base(target)
}

// target resolves a path, unless it would open more than a setting: all of
// HOME, the agent's own folder, or wherever a link in the project points.
func (s *settings) target(path string) string {
	real, err := filepath.EvalSymlinks(path)
	if err != nil || real == "/" || abspath.Within(real, s.launch.Home) || abspath.Within(real, s.hostDir) {
		return ""
	}
	if _, entered := s.launch.entersProject(path); entered && (real == s.launch.Project || !abspath.Within(s.launch.Project, real)) {
		return ""
	}
	return real
}

func (s *settings) names() []string {
	names := slices.Concat(slices.Collect(maps.Keys(s.copies)), slices.Collect(maps.Keys(s.links)), s.absent)
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *settings) grants(inside string) (read []string, protected []policy.Protected) {
	const reason = "your own agent settings"
	for _, name := range s.names() {
		protected = append(protected, policy.Protected{Path: filepath.Join(inside, name), Reason: reason})
	}
	// Dotfiles may be the project, and then the originals need protecting too.
	for _, path := range slices.Concat([]string{s.hostDir}, s.read, s.sources) {
		if abspath.Within(s.launch.Project, path) && path != s.launch.Project {
			protected = append(protected, policy.Protected{Path: path, Reason: reason})
		}
	}
	read = slices.DeleteFunc(slices.Clone(s.read), func(path string) bool { return abspath.Within(s.launch.Project, path) })
	slices.Sort(read)
	return slices.Compact(read), protected
}

func (s *settings) install(dir folder) error {
	for name, own := range s.mixed {
		if err := dir.makeDir(name); err != nil {
			return err
		}
		entries, _ := fs.ReadDir(dir.FS(), name)
		for _, entry := range entries {
			if path := filepath.Join(name, entry.Name()); s.links[path] == "" && s.copies[path] == nil && !slices.Contains(own, entry.Name()) {
				if err := dir.remove(path); err != nil {
					return err
				}
			}
		}
	}
	for _, name := range s.names() {
		var err error
		switch {
		case s.copies[name] != nil:
			err = dir.write(name, s.copies[name])
		case s.links[name] != "":
			err = dir.link(name, s.links[name])
		default:
			err = dir.remove(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
