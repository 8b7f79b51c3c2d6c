package fence

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/opencontainers/runc/libcontainer/utils"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// stewardName is the name under which paddock runs as a steward.
const stewardName = "paddock-steward"

// Steward is the process that stays on the host for a container, to keep its journal and proposals
// and to run its gate. It outlives create, and ends when the container does.
type Steward struct {
	program string
	// args are the container's id and the sources of the bundle's binds.
	args []string
	home string
}

// NewSteward is called before the bundle has paddock's own mounts.
func NewSteward(program, id string, spec *specs.Spec) (*Steward, error) {
	s := &Steward{program: program, args: []string{id}, home: os.Getenv("HOME")}
	for _, m := range spec.Mounts {
		if m.Type == "bind" || slices.Contains(m.Options, "bind") || slices.Contains(m.Options, "rbind") {
			s.args = append(s.args, realPath(m.Source))
		}
	}
	// A service manager gives an engine no HOME.
	if !filepath.IsAbs(s.home) {
		current, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("cannot tell where to keep the container's journal: %w; set HOME for the engine", err)
		}
		s.home = current.HomeDir
	}
	return s, nil
}

// StateDir is where the steward keeps the journals and proposals.
func (s *Steward) StateDir() string {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "paddock")
	}
	return filepath.Join(s.home, ".local/state/paddock")
}

// Start returns the container's end of the line to the steward.
func (s *Steward) Start() (*os.File, error) {
	// What the engine has passed, as with --preserve-fds, is the container's alone.
	if err := utils.CloseExecFrom(firstExtraFD); err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	line, theirs := os.NewFile(uintptr(pair[0]), "line"), os.NewFile(uintptr(pair[1]), "line")
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path: s.program, Args: append([]string{stewardName}, s.args...), Dir: "/", ExtraFiles: []*os.File{theirs},
		// In a session of its own, so that no signal meant for the container costs it the verdict.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, Env: []string{"HOME=" + s.home},
	}
	for _, name := range []string{"PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	if err := cmd.Start(); err != nil {
		line.Close()
		return nil, fmt.Errorf("starting the container's steward: %w", err)
	}
	go func() { _ = cmd.Wait() }()
	return line, nil
}
