package agent

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/projectors"
)

// Recognise names the agent that a command starts, or "" for a plain command.
// flag is the value of --agent.
func Recognise(argv []string, flag string) (string, error) {
	switch name := strings.ToLower(flag); {
	case projectors.Find(name) != nil:
		return name, nil
	case name == "none":
		return "", nil
	case name != "":
		return "", fmt.Errorf("unknown agent %q; --agent takes %s or none", flag, strings.Join(projectors.Names(), ", "))
	case len(argv) == 0:
		return "", nil
	}
	return programName(argv[0]), nil
}

func programName(word string) string {
	if agent := projectors.ByProgram(word); agent != nil {
		return agent.Name
	}
	return ""
}

// splitCommand parts the words that start the agent (`npx PACKAGE`) from the
// agent's own arguments. A shell's arguments are never the agent's; any other
// wrapper is taken to pass its arguments on.
func splitCommand(name string, argv []string) (start, args []string, reachable bool) {
	if len(argv) == 0 {
		return nil, nil, false
	}
	if slices.Contains([]string{"sh", "bash", "dash", "zsh", "fish"}, filepath.Base(argv[0])) {
		return argv, nil, false
	}
	at := max(0, slices.IndexFunc(argv, func(word string) bool { return programName(word) == name }))
	return argv[:at+1], argv[at+1:], true
}

// program is an installed agent.
type program struct {
	// start runs it without the links and PATH entries that led to it. It is
	// nil where the command must be run as it was typed.
	start []string
	read  []string
}

// findProgram grants nothing that a link in the project leads to.
func (l Launch) findProgram(word string) program {
	found := l.lookPath(word)
	if _, inProject := l.entersProject(found); found == "" || inProject {
		return program{}
	}
	real := abspath.Real(found)
	p := program{start: []string{real}, read: []string{real}}
	if root := packageRoot(real); root != "" {
		p.read = []string{root}
		for _, sibling := range platformPackages(root) {
			if _, inProject := l.entersProject(sibling); !inProject {
				p.read = append(p.read, abspath.Real(sibling))
			}
		}
	} else if release := l.release(real); release != "" {
		p.read = []string{release}
	} else if programName(real) == "" {
		// A version manager's shim acts on the name that it was called by.
		p.start = nil
	}
	if wantsNode(real) {
		node := l.lookPath("node")
		if _, inProject := l.entersProject(node); node != "" && !inProject {
			if node = abspath.Real(node); filepath.Base(node) == "node" {
				p.start, p.read = []string{node, real}, append(p.read, node)
			}
		}
	}
	return p
}

func (l Launch) release(program string) string {
	if find := projectors.Find(l.Name).Release; find != nil {
		return find(program, machine{Launch: l})
	}
	return ""
}

func (l Launch) lookPath(word string) string {
	dirs := filepath.SplitList(l.HostEnv.Get("PATH"))
	if strings.Contains(word, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, word)
		if !filepath.IsAbs(path) {
			path = filepath.Join(l.Dir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

// packageRoot is the npm package that holds a file.
func packageRoot(file string) string {
	const modules = "/node_modules/"
	if at := strings.LastIndex(file, modules); at >= 0 {
		parts := strings.Split(file[at+len(modules):], "/")
		depth := 1
		if strings.HasPrefix(parts[0], "@") {
			depth = min(2, len(parts))
		}
		return file[:at] + modules + filepath.Join(parts[:depth]...)
	}
	return ""
}

// platformPackages are the siblings in which npm puts the native binary.
func platformPackages(root string) []string {
	arch := runtime.GOARCH
	if arch == "amd64" {
		arch = "x64"
	}
	siblings := []string{root + "-linux-" + arch, root + "-linux-" + arch + "-musl"}
	return slices.DeleteFunc(siblings, func(path string) bool { return !exists(path) })
}

func wantsNode(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	line, _ := bufio.NewReaderSize(file, 64).ReadSlice('\n')
	return strings.TrimSpace(string(line)) == "#!/usr/bin/env node"
}
