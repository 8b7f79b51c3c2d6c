// Package sockdiag finds TCP sockets in the caller's network namespace. It asks the kernel's
// sock_diag, and reads the slower tables in /proc where that module is missing.
package sockdiag

import (
	"errors"
	"net/netip"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Socket is one TCP socket. IPv4-mapped addresses are given as IPv4.
type Socket struct {
	Local, Peer netip.AddrPort
	Listening   bool
	UID         int
	// Inode is 0 once the socket's owner has closed it.
	Inode uint64
}

// ErrNoSocket means that nothing has those addresses.
var ErrNoSocket = errors.New("no such socket")

// noModule is remembered because each further question would make the kernel run modprobe again.
var noModule atomic.Bool

// Listeners returns the sockets that listen on a port.
func Listeners(port uint16) ([]Socket, error) {
	if !noModule.Load() {
		found, err := queryListeners(port)
		if err == nil {
			return found, nil
		}
		noModule.Store(errors.Is(err, unix.ENOENT))
	}
	return readListeners(port)
}

func readListeners(port uint16) ([]Socket, error) {
	// The tables begin with the listeners, and the rest is long and slow to make.
	found, err := readTables(func(s Socket) bool { return s.Listening })
	return slices.DeleteFunc(found, func(s Socket) bool { return s.Local.Port() != port }), err
}

// Connection returns the end of a loopback connection that has these addresses.
func Connection(local, peer netip.AddrPort) (Socket, error) {
	local, peer = unmapped(local), unmapped(peer)
	found, err := queryConnection(local, peer)
	if err != nil {
		found, err = readTables(func(Socket) bool { return true })
	}
	if err != nil {
		return Socket{}, err
	}
	// For a connection that it does not know, sock_diag offers the port's listener.
	if i := slices.IndexFunc(found, func(s Socket) bool { return !s.Listening && s.Local == local && s.Peer == peer }); i >= 0 {
		return found[i], nil
	}
	return Socket{}, ErrNoSocket
}

func unmapped(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
