package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// shareProgram brings the code of one of the person's own MCP servers or hooks into view. Whatever else
// a command names outside the project, and all that a project's command names there, is only reported.
func (s *settings) shareProgram(p spec.Program, omit func(policy.Omission)) {
	l := s.launch
	if p.Dir != "" {
		l.Dir = l.absolute(p.Dir)
	}
	for i, word := range p.Words {
		word = strings.NewReplacer("${HOME}/", "~/", "$HOME/", "~/").Replace(word)
		path := l.absolute(word)
		if i == 0 && !strings.Contains(word, "/") {
			if path = l.lookPath(word); path == "" {
				continue
			}
		}
		real := abspath.Real(path)
		info, err := os.Stat(real)
		if err != nil || abspath.Within(l.Project, real) || abspath.WithinAny(systemFolders, real) && abspath.WithinAny(systemFolders, path) {
			continue
		}
		isCode := info.Mode().IsRegular() && (i == 0 || isScript(real))
		if p.Own && isCode && s.target(path) != "" {
			s.shareCode(path, real)
			if rest, ok := strings.CutPrefix(word, "~/"); ok && !abspath.Within(s.usualDir, path) {
				s.inHome[rest] = real
			}
		} else if p.Own && info.IsDir() && s.packageOf(filepath.Join(real, "file"), "package.json", "pyproject.toml") == real && namesCode(p.Words[:i]) {
			s.sharePackage(path)
		} else if p.What != "" {
			omit(policy.Omission{What: real + ", which " + p.What + " names", Path: real})
		}
	}
}

// namesCode reports whether the next word is a folder to run, and not one that a server is to serve.
func namesCode(words []string) bool {
	return len(words) > 0 && slices.Contains([]string{"--directory", "--project", "--prefix", "--from", "node"}, words[len(words)-1])
}

var systemFolders = []string{"/usr", "/bin", "/sbin", "/dev"}

func isScript(name string) bool {
	return slices.Contains([]string{".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".jar"}, filepath.Ext(name))
}

// shareCode shares a program with the package that holds it, or else with the scripts of its kind beside it.
func (s *settings) shareCode(path, real string) {
	s.share(path)
	// A virtual environment's python is a link, and finds its libraries from where that lies.
	if root := cmp.Or(s.packageOf(filepath.Join(abspath.Real(filepath.Dir(path)), "link"), "pyvenv.cfg"), packageRoot(real),
		s.packageOf(real, "pyvenv.cfg", "package.json", "pyproject.toml")); root != "" {
		s.sharePackage(root)
	} else if dir := filepath.Dir(real); isScript(real) && s.target(dir) != "" {
		s.listed = append(s.listed, dir)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type().IsRegular() && filepath.Ext(entry.Name()) == filepath.Ext(real) {
				s.share(filepath.Join(dir, entry.Name()))
			}
		}
	}
}

// packageOf returns the nearest folder above a file that holds one of the manifests, or "".
func (s *settings) packageOf(file string, manifests ...string) string {
	const levels = 3
	dir := filepath.Dir(file)
	for range levels {
		if s.target(dir) == "" {
			break
		}
		if slices.ContainsFunc(manifests, func(name string) bool { return exists(filepath.Join(dir, name)) }) {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	return ""
}

// sharePackage shares a folder of code, but for its hidden entries, where a checkout keeps its history and its tokens.
func (s *settings) sharePackage(dir string) {
	real := s.target(dir)
	if real == "" || abspath.Within(real, s.launch.Project) {
		return
	}
	entries, _ := os.ReadDir(real)
	isPrivate := func(entry os.DirEntry) bool {
		name := entry.Name()
		return strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "-plugin") && !slices.Contains([]string{".venv", ".mcp.json", ".agents"}, name) ||
			strings.HasSuffix(name, ".env")
	}
	if s.named = append(s.named, dir); !slices.ContainsFunc(entries, isPrivate) {
		s.read = append(s.read, real)
		return
	}
	s.listed = append(s.listed, real)
	for _, entry := range entries {
		if !isPrivate(entry) && entry.Type() != os.ModeSymlink {
			s.read = append(s.read, filepath.Join(real, entry.Name()))
		}
	}
}
