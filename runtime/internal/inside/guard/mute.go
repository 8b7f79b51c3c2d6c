package guard

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Programs make a UDP socket to list the interfaces, or to have a port that others could ping. On the
// host's network they get a real one that can neither send nor receive, whatever they do with it later.

func (k socketKind) isUDP() bool {
	return k.isInternet() && k.style == unix.SOCK_DGRAM && (k.protocol == 0 || k.protocol == unix.IPPROTO_UDP)
}

func mute(s socket) error {
	// The kernel answers ENOTCONN, and refuses every later send all the same. Nothing reverses that.
	if err := unix.Shutdown(s.fd, unix.SHUT_WR); err != nil && !errors.Is(err, unix.ENOTCONN) {
		return err
	}
	dropAll := []unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K}}
	return errors.Join(pinToLoopback(s),
		unix.SetsockoptSockFprog(s.fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &dropAll[0]}),
		unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_LOCK_FILTER, 1))
}

// bindMuted takes only a port of the kernel's choice. A named one could be a host server's, whose packets it would swallow.
func bindMuted(s socket, a sockaddr) error {
	if len(a) >= familySize+2 && (a[familySize] != 0 || a[familySize+1] != 0) {
		return unix.EACCES
	}
	// Without these options the kernel picks no port that another socket has.
	if err := errors.Join(unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 0), unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 0)); err != nil {
		return err
	}
	return s.bind(a)
}
