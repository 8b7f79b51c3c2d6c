package initproc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/cgroup"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// spawnError carries the exit status that a shell would give.
type spawnError struct {
	code int
	text string
}

func (e *spawnError) Error() string { return e.text }

// spawn starts a confined process. master is set if it was given a terminal.
func (s *supervisor) spawn(id int, request *wire.Spawn, stdio []*os.File) (pid int, master *os.File, err error) {
	// Only the main command belongs to the caller's terminal and job.
	attributes := &syscall.ProcAttr{Dir: request.Dir, Env: request.Env, Files: []uintptr{0, 1, 2},
		Sys: &syscall.SysProcAttr{Setsid: id != wire.MainID || request.Session, Setctty: request.Controlling, Foreground: request.Foreground}}
	// This still holds if all of paddock's processes are killed at once.
	attributes.Sys.Pdeathsig = syscall.SIGKILL
	if request.Terminal {
		var slave *os.File
		if master, slave, err = pty.Open(); err != nil {
			return 0, nil, fmt.Errorf("opening a terminal: %w", err)
		}
		defer slave.Close()
		_ = pty.Setsize(slave, &pty.Winsize{Rows: request.Rows, Cols: request.Cols})
		stdio, attributes.Sys.Setctty = []*os.File{slave, slave, slave}, true
	}
	for i, file := range stdio[:min(len(stdio), 3)] {
		attributes.Files[i] = uintptr(wire.Descriptor(file))
	}
	for _, file := range stdio[min(len(stdio), 3):] {
		attributes.Files = append(attributes.Files, uintptr(wire.Descriptor(file)))
	}
	if s.redirects != nil {
		// The child's chdir and execve wait for the broker, while the thread that forked it can be neither
		// stopped nor relieved. So the broker needs a processor of its own, and no collection may begin.
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2))
		defer debug.SetGCPercent(debug.SetGCPercent(-1))
	}
	s.confined(func() { pid, err = s.forkExec(request, attributes) })
	if err != nil && master != nil {
		master.Close()
		master = nil
	}
	return pid, master, err
}

// isLeftOver reports whether a hidden project's path leads to the mount point that an earlier run left in the private HOME.
func (s *supervisor) isLeftOver(dir string) bool {
	plan := s.plan.Load()
	return plan != nil && plan.HomeInPlace && dir == plan.Project && !plan.Outside().ReadableBelow(dir) && !plan.Outside().Check(policy.Read, dir).Permits()
}

// forkExec runs on the confined thread, so it finds only what the command may run.
func (s *supervisor) forkExec(request *wire.Spawn, attributes *syscall.ProcAttr) (int, error) {
	if err := unix.Access(request.Dir, unix.X_OK); errors.Is(err, unix.ENOENT) || s.isLeftOver(request.Dir) {
		return 0, fmt.Errorf("cannot start in %s: it is hidden inside.\n  `paddock why read .` names the rule; allow reading there, or start in another folder", printable.Text(request.Dir))
	} else if err != nil {
		return 0, fmt.Errorf("cannot enter %s: %w.\n  A sandbox has no capabilities, even as root: run paddock as the folder's owner", printable.Text(request.Dir), err)
	}
	path, err := lookPath(request)
	if err != nil {
		return 0, explain(request.Program, err)
	}
	if request.FindOnly {
		return 0, nil
	}
	start := func(path string, argv []string) (int, error) {
		attributes := *attributes
		if len(s.cgroups) > 0 {
			path, argv = cgroup.Through(s.paddock, len(attributes.Files), len(s.cgroups), path, argv)
			for _, file := range s.cgroups {
				attributes.Files = append(attributes.Files, file.Fd())
			}
		}
		return syscall.ForkExec(path, argv, &attributes)
	}
	pid, err := start(path, request.Argv)
	if errors.Is(err, unix.ENOEXEC) && isText(inDir(request.Dir, path)) {
		// As execvp does for a script with no #! line.
		pid, err = start("/bin/sh", append([]string{"sh", path}, request.Argv[1:]...))
	}
	if err != nil {
		return 0, explain(request.Program, err)
	}
	return pid, nil
}

func inDir(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

func lookPath(request *wire.Spawn) (string, error) {
	if strings.Contains(request.Program, "/") {
		return request.Program, runnable(inDir(request.Dir, request.Program))
	}
	var failure error = unix.ENOENT
	for _, dir := range filepath.SplitList(environ.Env(request.Env).Get("PATH")) {
		path := inDir(request.Dir, filepath.Join(dir, request.Program))
		err := runnable(path)
		if err == nil {
			return path, nil
		}
		if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() {
			failure = err
		}
	}
	return "", failure
}

func runnable(path string) error {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return unix.EACCES
	}
	return unix.Access(path, unix.X_OK)
}

func isText(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	head := make([]byte, 128)
	n, err := unix.Read(fd, head)
	return err == nil && !strings.Contains(string(head[:n]), "\x00")
}

func explain(program string, err error) error {
	name := printable.Text(program)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return &spawnError{wire.ExitNotFound, name + ": not found inside the sandbox (or its interpreter is not).\n" +
			"  Check that it runs outside. The sandbox sees the system, the project and the folders on PATH; read.allow adds others"}
	}
	return &spawnError{wire.ExitNotExecutable, fmt.Sprintf("%s: cannot be run: %v", name, err)}
}
