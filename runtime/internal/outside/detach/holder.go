package detach

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	holderName = "paddock-terminal"
	// stuckTerminal is how long a terminal may hold up the command's output before it is dropped.
	stuckTerminal = 5 * time.Second
	// lastOutput is how long output is awaited once the launcher has ended.
	lastOutput = time.Second
)

// Dispatch runs this process as a holder, and never returns, if it was started as one.
func Dispatch() {
	if len(os.Args) < 3 || os.Args[0] != holderName {
		return
	}
	channel := os.NewFile(channelFD, "channel")
	if err := hold(os.Args[1], os.Args[2:], channel); err != nil {
		Answer(channel, nil, err)
		os.Exit(wire.ExitRefused)
	}
	os.Exit(0)
}

type holder struct {
	master *os.File
	// typed carries keys and the screen's answers to the command, which may not be reading.
	typed chan []byte

	// isAttached is for answers, which runs while show holds the mutex.
	isAttached atomic.Bool

	mutex    sync.Mutex
	screen   *screen
	attached net.Conn
}

// hold runs the launcher on a pty of its own until it ends.
func hold(socket string, argv []string, channel *os.File) error {
	listener, err := control.Listen(socket)
	if err != nil {
		return fmt.Errorf("a detached run has that name, or its socket cannot be made: %w\n  Choose another --name", err)
	}
	defer os.Remove(socket)
	var first size
	launcher := exec.Command(argv[0], argv[1:]...)
	launcher.ExtraFiles = []*os.File{channel}
	master, err := pty.StartWithSize(launcher, &pty.Winsize{Rows: uint16(first.height()), Cols: uint16(first.width())})
	if err != nil {
		return fmt.Errorf("cannot start a detached run: %w", err)
	}
	channel.Close()
	h := &holder{master: master, typed: make(chan []byte, 256)}
	h.screen = newScreen(first, answers{h})
	drained := make(chan struct{})
	go func() { h.show(); close(drained) }()
	go h.typeIn()
	go h.accept(listener)

	code := awaitEnd(launcher.Process.Pid)
	select {
	case <-drained:
	case <-time.After(lastOutput):
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.dismiss(End{Exited: true, Code: code})
	return nil
}

// awaitEnd resumes the launcher whenever it stops, since no shell is there to type `fg`.
func awaitEnd(pid int) (code int) {
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return wire.ExitRefused
		case status.Stopped():
			_ = unix.Kill(-pid, syscall.SIGCONT)
		case status.Signaled():
			return wire.ExitSignalBase + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}

func (h *holder) show() {
	buffer := make([]byte, 32<<10)
	for {
		n, err := h.master.Read(buffer)
		if err != nil {
			return
		}
		h.mutex.Lock()
		h.screen.draw(buffer[:n])
		h.send(output{Text: buffer[:n]})
		h.mutex.Unlock()
	}
}

func (h *holder) typeIn() {
	for keys := range h.typed {
		_, _ = h.master.Write(keys)
	}
}

// answers replies to the command's queries while no real terminal does.
type answers struct{ *holder }

func (a answers) Write(reply []byte) (int, error) {
	if !a.isAttached.Load() {
		select {
		case a.typed <- append([]byte(nil), reply...):
		default:
		}
	}
	return len(reply), nil
}

func (h *holder) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go h.serve(conn)
	}
}

func (h *holder) serve(conn net.Conn) {
	decoder := json.NewDecoder(conn)
	var in input
	if decoder.Decode(&in) != nil || in.Size == nil {
		conn.Close()
		return
	}
	h.mutex.Lock()
	h.dismiss(End{Replaced: true})
	h.setTerminal(conn)
	h.resize(*in.Size)
	h.send(output{Text: []byte(h.screen.enter())})
	h.mutex.Unlock()
	for {
		in = input{}
		gone := decoder.Decode(&in) != nil || in.Detach
		if len(in.Keys) > 0 {
			h.typed <- in.Keys
		}
		h.mutex.Lock()
		switch {
		case h.attached != conn:
			gone = true
		case gone:
			h.dismiss(End{})
		case in.Size != nil:
			h.resize(*in.Size)
		}
		h.mutex.Unlock()
		if gone {
			return
		}
	}
}

// The methods below need the mutex.

func (h *holder) setTerminal(conn net.Conn) {
	if h.attached != nil {
		h.attached.Close()
	}
	h.attached = conn
	h.isAttached.Store(conn != nil)
}

func (h *holder) resize(to size) {
	h.screen.Resize(to.width(), to.height())
	_ = pty.Setsize(h.master, &pty.Winsize{Rows: uint16(to.height()), Cols: uint16(to.width())})
}

func (h *holder) send(out output) {
	if h.attached == nil {
		return
	}
	_ = h.attached.SetWriteDeadline(time.Now().Add(stuckTerminal))
	if json.NewEncoder(h.attached).Encode(out) != nil {
		h.setTerminal(nil)
	}
}

func (h *holder) dismiss(end End) {
	h.send(output{Text: []byte(h.screen.leave()), End: &end})
	h.setTerminal(nil)
}
