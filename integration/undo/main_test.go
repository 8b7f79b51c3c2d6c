//go:build integration

// Package undo tests the journal, diff, undo and checkpoints through the built paddock, and what
// becomes of them when processes are killed or the disk is full.
package undo

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func TestMain(m *testing.M) { rig.Main(m) }

// atWork gives a world a repository with the person's uncommitted, untracked and ignored work in it.
func atWork(w *rig.World) *rig.World {
	w.TB.Helper()
	w.Native(`set -e; git init -q; mkdir src node_modules; echo one > src/a; echo two > src/b; printf '.env\nnode_modules\n' > .gitignore
		git add -A; git commit -qm first; echo unsaved >> src/a; echo KEY=1 > .env; chmod 600 .env; echo draft > notes; echo x > node_modules/x`).OK()
	return w
}

// tree describes each path below a folder: type, mode, content, attribute and, but for a folder, its time.
type tree map[string]string

func snapshot(w *rig.World) tree { return snapshotOf(w, w.Project) }

func snapshotOf(w *rig.World, top string) tree {
	w.TB.Helper()
	found := tree{}
	rig.Must(w.TB, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var content []byte
		switch {
		case info.Mode().IsRegular():
			content, err = os.ReadFile(path)
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			content = []byte(target)
		}
		attribute := make([]byte, 64)
		size, _ := unix.Lgetxattr(path, "user.note", attribute)
		name, text := strings.TrimPrefix(path, top+"/"), fmt.Sprintf("%v %q", info.Mode(), attribute[:max(size, 0)])
		switch {
		case name == ".git/index":
			// Git rewrites it whenever it looks. What it lists counts.
			cmd := w.Program("git", "--git-dir", filepath.Join(top, ".git"), "ls-files", "--stage")
			text = w.Run(cmd).Stdout
		case strings.HasPrefix(name, ".git/objects/"):
			// Any git that needs an object again sets its time.
			text += fmt.Sprintf(" %x", sha256.Sum224(content))
		case !info.IsDir():
			text += fmt.Sprintf(" %d %x %.40q", info.ModTime().UnixNano(), sha256.Sum224(content), content)
		}
		found[name] = text
		return err
	}))
	return found
}

func (want tree) differences(got tree) (lines []string) {
	all := maps.Clone(want)
	maps.Copy(all, got)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if want[name] != got[name] {
			lines = append(lines, fmt.Sprintf("%q\n\twant %s\n\t got %s", name, want[name], got[name]))
		}
	}
	return lines
}

// isBack fails the test unless the project is as it was.
func (want tree) isBack(w *rig.World) {
	w.TB.Helper()
	if lines := want.differences(snapshot(w)); len(lines) > 0 {
		w.TB.Fatalf("%d paths differ:\n%s", len(lines), strings.Join(lines[:min(len(lines), 12)], "\n"))
	}
}

// isGone is the control: the run really changed something.
func (want tree) isGone(w *rig.World) {
	w.TB.Helper()
	if len(want.differences(snapshot(w))) == 0 {
		w.TB.Fatal("nothing has changed")
	}
}

func holds(w *rig.World, path, want string) {
	w.TB.Helper()
	if got := w.Read(path); got != want {
		w.TB.Fatalf("%s holds %q, want %q", path, got, want)
	}
}

func decode[T any](tb testing.TB, text string) (value T) {
	tb.Helper()
	if err := pathjson.Unmarshal([]byte(text), &value); err != nil {
		tb.Fatalf("%v: %s", err, text)
	}
	return value
}

func accountOf(w *rig.World, name string) sandbox.Account {
	w.TB.Helper()
	for _, account := range slices.Backward(decode[[]sandbox.Account](w.TB, w.Paddock("ps", "--all", "--json").OK().Stdout)) {
		if account.Name == name {
			return account
		}
	}
	w.TB.Fatalf("ps --all lacks %s", name)
	return sandbox.Account{}
}

// shell is a live sandbox that runs the lines that it is given.
type shell struct {
	w        *rig.World
	launcher int
	in       io.WriteCloser
	out      *bufio.Reader
	wait     func() rig.Result
}

func openShell(w *rig.World, name string, flags ...string) *shell {
	w.TB.Helper()
	s := startShell(w, name, flags...)
	s.do("true")
	return s
}

func startShell(w *rig.World, name string, flags ...string) *shell {
	w.TB.Helper()
	cmd := w.Command(slices.Concat([]string{"run", "--name", name}, flags, []string{"--", "sh"})...)
	in, err := cmd.StdinPipe()
	rig.Must(w.TB, err)
	out, err := cmd.StdoutPipe()
	rig.Must(w.TB, err)
	s := &shell{w: w, in: in, out: bufio.NewReader(out), wait: w.Start(cmd)}
	s.launcher = cmd.Process.Pid
	return s
}

func (s *shell) send(script string) { fmt.Fprintf(s.in, "{ %s\n} >&2 </dev/null; echo $?\n", script) }

func (s *shell) do(script string) {
	s.w.TB.Helper()
	s.send(script)
	if status, _ := s.out.ReadString('\n'); status != "0\n" {
		s.w.TB.Fatalf("%s gave %q: %v", script, status, s.end())
	}
}

func (s *shell) end() rig.Result {
	s.in.Close()
	return s.wait()
}

// process is one that belongs to a world.
type process struct {
	pid, parent int
	name        string
}

// processes lists the living ones that work in the project, and all that those have started.
func processes(w *rig.World) (list []process) {
	entries, _ := os.ReadDir("/proc")
	var rest []process
	for _, entry := range entries {
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		open, end := strings.IndexByte(string(stat), '('), strings.LastIndexByte(string(stat), ')')
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || open < 0 || stat[end+2] == 'Z' {
			continue
		}
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		name, _, _ := strings.Cut(string(line), "\x00")
		p := process{pid: pid, name: filepath.Base(name)}
		p.parent, _ = strconv.Atoi(strings.Fields(string(stat[end+2:]))[1])
		if dir, _ := os.Readlink("/proc/" + entry.Name() + "/cwd"); strings.HasPrefix(dir+"/", w.Dir+"/") {
			list = append(list, p)
		} else {
			rest = append(rest, p)
		}
	}
	for i := 0; i < len(list); i++ {
		for _, p := range rest {
			if p.parent == list[i].pid {
				list = append(list, p)
			}
		}
	}
	return list
}

// named returns the first of the world's processes with this name, or 0.
func named(w *rig.World, name string) int {
	for _, p := range processes(w) {
		if p.name == name {
			return p.pid
		}
	}
	return 0
}
