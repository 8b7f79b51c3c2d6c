package stdio

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/containerd/console"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/utils"
	"golang.org/x/sys/unix"
)

// sendTerminal has the process send its terminal straight to the engine.
func sendTerminal(p *libcontainer.Process, socket string) (Streams, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, fmt.Errorf("--console-socket: %w", err)
	}
	defer conn.Close()
	p.ConsoleSocket, err = conn.File()
	return handedOver{}, err
}

// terminal relays between the caller's terminal and the process's.
type terminal struct {
	caller         console.Console
	master         *os.File
	socket, theirs *os.File
	output         sync.WaitGroup
}

func relayTerminal(p *libcontainer.Process) (Streams, error) {
	caller, err := callerTerminal()
	if err != nil {
		return nil, err
	}
	if size, err := caller.Size(); err == nil {
		p.ConsoleWidth, p.ConsoleHeight = size.Width, size.Height
	}
	ours, theirs, err := utils.NewSockPair("console")
	if err != nil {
		return nil, err
	}
	p.ConsoleSocket = theirs
	return &terminal{caller: caller, socket: ours, theirs: theirs}, nil
}

func callerTerminal() (console.Console, error) {
	for _, file := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		if found, err := console.ConsoleFromFile(file); err == nil {
			return found, nil
		}
	}
	file, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, errors.New("the process asks for a terminal, and the caller has none; set process.terminal to false")
	}
	return console.ConsoleFromFile(file)
}

func (t *terminal) Started() (err error) {
	t.theirs.Close()
	defer t.socket.Close()
	if t.master, err = receiveFile(t.socket); err != nil {
		return fmt.Errorf("receiving the container's terminal: %w", err)
	}
	// The caller's terminal already turns \n into \r\n.
	if err := console.ClearONLCR(t.master.Fd()); err != nil {
		return err
	}
	if err := t.caller.SetRaw(); err != nil {
		return err
	}
	go func() { _, _ = io.Copy(t.master, os.Stdin) }()
	t.output.Go(func() { _, _ = io.Copy(os.Stdout, t.master) }) // ends with EIO when the last process closes it
	return nil
}

func (t *terminal) Resize() {
	if size, err := t.caller.Size(); err == nil {
		_ = unix.IoctlSetWinsize(int(t.master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Height, Col: size.Width})
	}
}

func (t *terminal) Close() {
	t.output.Wait()
	_ = t.caller.Reset() // fails only if the terminal has gone
}

func receiveFile(socket *os.File) (*os.File, error) {
	name, control := make([]byte, unix.PathMax), make([]byte, unix.CmsgSpace(4))
	n, controlLen, _, _, err := unix.Recvmsg(int(socket.Fd()), name, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil || len(messages) == 0 {
		return nil, errors.New("no descriptor was sent")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), string(name[:n])), nil
}
