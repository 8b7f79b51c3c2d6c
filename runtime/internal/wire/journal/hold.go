package journal

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A live run's writer listens on a socket that only the person can reach. It answers a connection
// with Held once no change is under way, and lets none begin until the connection ends. The kernel
// ends it if the holder is killed, and init answers even while the launcher is suspended.
const (
	// Held is the byte that the writer sends.
	Held = 'h'
	// Afresh is the byte that a holder sends before it adds a checkpoint or changes the tree.
	Afresh = 'a'
)

// ServeHolds takes one holder at a time, as the journal has one writer at a time.
func (w *Writer) ServeHolds(listener *os.File) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) bool {
		for {
			conn, _, err := unix.Accept4(int(fd), unix.SOCK_CLOEXEC)
			switch {
			case err == nil:
				w.holdFor(os.NewFile(uintptr(conn), "holder"))
			case errors.Is(err, unix.EAGAIN):
				return false
			default:
				time.Sleep(10 * time.Millisecond) // out of descriptors, for now
			}
		}
	})
}

func (w *Writer) holdFor(conn *os.File) {
	defer conn.Close()
	release, afresh := w.Hold(), false
	word := []byte{Held}
	for _, err := conn.Write(word); err == nil; afresh = afresh || word[0] == Afresh {
		_, err = conn.Read(word)
	}
	release(afresh)
}
