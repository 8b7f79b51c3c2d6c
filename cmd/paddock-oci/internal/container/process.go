package container

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runc/libcontainer/utils"
	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/bundle"
	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/stdio"
)

const firstExtraFD = 3

// Attach says how a process is tied to the runtime's caller.
type Attach struct {
	Detach        bool
	ConsoleSocket string
	PidFile       string
	PreserveFDs   uint
}

// process is a container's first process, or an exec.
type process struct {
	*libcontainer.Process
	streams stdio.Streams
	pidFile string
	signals chan os.Signal // nil when detached
	caught  chan struct{}  // closed once signals are being caught
}

func newProcess(spec *specs.Process, config *configs.Config, a Attach) (*process, error) {
	converted, err := bundle.Convert(spec)
	if err != nil {
		return nil, err
	}
	converted.LogLevel = strconv.Itoa(int(logrus.GetLevel()))
	if converted.ExtraFiles, err = inheritedFiles(a.PreserveFDs); err != nil {
		return nil, err
	}
	options := stdio.Options{Terminal: spec.Terminal, Detached: a.Detach, ConsoleSocket: a.ConsoleSocket}
	if err := options.Check(); err != nil {
		return nil, err
	}
	if options.UID, err = config.HostRootUID(); err != nil {
		return nil, err
	}
	if options.GID, err = config.HostRootGID(); err != nil {
		return nil, err
	}
	p := &process{Process: converted, pidFile: a.PidFile}
	if p.streams, err = stdio.Connect(converted, options); err != nil {
		return nil, err
	}
	if !a.Detach {
		p.catchSignals()
	}
	return p, nil
}

// inheritedFiles refuses a descriptor that the caller did not pass, which would be one of the runtime's own.
func inheritedFiles(count uint) ([]*os.File, error) {
	var files []*os.File
	for fd := uintptr(firstExtraFD); fd < firstExtraFD+uintptr(count); fd++ {
		if flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
			return nil, fmt.Errorf("--preserve-fds is %d, but descriptor %d was not passed", count, fd)
		}
		files = append(files, os.NewFile(fd, "preserved"))
	}
	return files, nil
}

func (p *process) start(c *libcontainer.Container) error {
	if err := c.Start(p.Process); err != nil {
		return err
	}
	if p.signals != nil {
		<-p.caught
	}
	return p.streams.Started()
}

// catchSignals holds the runtime's signals for wait to pass on. Installing
// every handler takes milliseconds, so it overlaps the container's set-up.
func (p *process) catchSignals() {
	p.signals, p.caught = make(chan os.Signal, 128), make(chan struct{})
	go func() {
		signal.Notify(p.signals)
		close(p.caught)
	}()
}

func (p *process) writePid() error {
	if p.pidFile == "" {
		return nil
	}
	pid, err := p.Pid()
	if err == nil {
		err = renameio.WriteFile(p.pidFile, []byte(strconv.Itoa(pid)), 0o644, renameio.WithTempDir(filepath.Dir(p.pidFile)))
	}
	if err != nil {
		return fmt.Errorf("--pid-file: %w", err)
	}
	return nil
}

// wait passes signals on until the process ends, and gives its status as a shell would.
func (p *process) wait() (int, error) {
	go p.forwardSignals()
	state, err := p.Wait()
	if state == nil {
		return 0, errors.Join(errors.New("lost track of the container's process"), err)
	}
	return utils.ExitStatus(unix.WaitStatus(state.Sys().(syscall.WaitStatus))), nil
}

func (p *process) forwardSignals() {
	for received := range p.signals {
		switch received {
		case unix.SIGCHLD, unix.SIGURG, unix.SIGPIPE: // about the runtime itself
		case unix.SIGWINCH:
			p.streams.Resize()
		default:
			_ = p.Signal(received) // it may have just ended
		}
	}
}
