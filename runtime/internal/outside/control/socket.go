// Package control carries HTTP and JSON over Unix sockets that only their owner can use.
package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// maxAddress is the longest path that fits in sockaddr_un.
	maxAddress     = 107
	maxConnections = 256
)

// withAddress calls use with a name for path that is short enough for a socket.
func withAddress(path string, use func(address string) error) error {
	if len(path) <= maxAddress {
		return use(path)
	}
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: filepath.Dir(path), Err: err}
	}
	defer unix.Close(dir)
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path)))
}

// Listen binds a socket at an absolute path, replacing only a dead socket. The caller removes the file.
func Listen(path string) (net.Listener, error) {
	listener, err := listen(path)
	if errors.Is(err, unix.EADDRINUSE) {
		if !dead(path) {
			return nil, fmt.Errorf("%s is in use; choose another path for the socket", path)
		}
		_ = os.Remove(path)
		listener, err = listen(path)
	}
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return &ownerOnly{UnixListener: listener}, nil
}

func listen(path string) (listener *net.UnixListener, err error) {
	config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		// Linux gives the file the socket's own mode, so it is never open to others.
		return conn.Control(func(fd uintptr) { _ = unix.Fchmod(int(fd), 0o600) })
	}}
	err = withAddress(path, func(address string) error {
		opened, err := config.Listen(context.Background(), "unix", address)
		listener, _ = opened.(*net.UnixListener)
		return err
	})
	return listener, err
}

func dead(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := Dial(context.Background(), path)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, unix.ECONNREFUSED)
}

// Dial connects to the socket at an absolute path.
func Dial(ctx context.Context, path string) (conn *net.UnixConn, err error) {
	err = withAddress(path, func(address string) error {
		opened, err := new(net.Dialer).DialContext(ctx, "unix", address)
		conn, _ = opened.(*net.UnixConn)
		return err
	})
	return conn, err
}

// ownerOnly drops peers other than the owner and root, whatever the file's mode
// has become, and connections past maxConnections.
type ownerOnly struct {
	anyPeer bool // see Adopt
	*net.UnixListener
	open atomic.Int32
}

// slotConn counts against its listener's limit.
type slotConn struct {
	*net.UnixConn
	release func()
	// accepted is in ticks since boot.
	accepted int64
}

func (c *slotConn) Close() error { return c.free().Close() }

func (c *slotConn) free() *net.UnixConn {
	c.release()
	return c.UnixConn
}

func (l *ownerOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if uid, ok := peerUID(conn); ok && (l.anyPeer || uid == os.Geteuid() || uid == 0) && l.open.Load() < maxConnections {
			l.open.Add(1)
			return &slotConn{UnixConn: conn, accepted: ticksSinceBoot(), release: sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		conn.Close()
	}
}

func peerUID(conn *net.UnixConn) (uid int, ok bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			uid, ok = int(peer.Uid), true
		}
	})
	return uid, ok
}
