package terminal

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Resize gives master the size of terminal, and reports whether it could.
func Resize(terminal, master *os.File) bool {
	size, err := unix.IoctlGetWinsize(wire.Descriptor(terminal), unix.TIOCGWINSZ)
	return err == nil && unix.IoctlSetWinsize(wire.Descriptor(master), unix.TIOCSWINSZ, size) == nil
}

// Attach joins the caller's terminal, made raw, to the command's.
func Attach(master, in, out *os.File) (detach func()) {
	saved, _ := term.MakeRaw(wire.Descriptor(in))
	go func() { _, _ = io.Copy(master, in) }()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(out, master)
	}()
	return func() {
		// The copy ends by itself unless a background process keeps the terminal open.
		select {
		case <-drained:
		case <-time.After(time.Second):
		}
		master.Close()
		if saved != nil {
			_ = term.Restore(wire.Descriptor(in), saved)
		}
	}
}
