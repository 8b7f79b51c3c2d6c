package guard

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Diverting widens nothing: the socket is connected to the proxy, which the command can reach
// by itself, and the proxy judges the rest.

// divertOnly answers connect where the namespaces and Landlock leave nothing to guard. A call that
// is continued meets those, whatever has become of its arguments.
func (g Config) divertOnly(c *notify.Call) notify.Reply {
	a, err := readSockaddr(c)
	if err != nil || !g.OwnNetwork || a.family() != unix.AF_INET && a.family() != unix.AF_INET6 {
		return notify.Continue()
	}
	fd, err := c.File(c.Int(0))
	if err != nil {
		return notify.Continue()
	}
	s, err := describe(fd)
	if err != nil {
		return notify.Continue()
	}
	defer unix.Close(s.fd)
	if !s.isInternet() || !c.Valid() {
		return notify.Continue()
	}
	return notify.Error(g.connectInOwnNetwork(c, s, a))
}

// connectInOwnNetwork leaves to the sandbox's own servers what they answer.
func (g Config) connectInOwnNetwork(c *notify.Call, s socket, a sockaddr) error {
	to, err := a.destination(s.domain)
	switch {
	case err != nil:
		return s.connect(c, a)
	case s.style == unix.SOCK_DGRAM && to.Port() == wire.DNSPort:
		return s.connect(c, inetSockaddr(s.domain, netip.MustParseAddrPort(wire.ResolverAddress)))
	case !s.isTCP():
		return s.connect(c, a)
	case !to.Addr().IsLoopback():
		return g.divert(c, s, to)
	}
	err = s.connect(c, a)
	// On loopback a refusal is back before the call returns. Repeating the call collects it.
	if errors.Is(err, unix.EINPROGRESS) && hungUp(s) {
		err = s.connect(c, a)
	}
	if errors.Is(err, unix.ECONNREFUSED) {
		return g.divert(c, s, to)
	}
	return err
}

// divert connects a TCP socket to the proxy, and has that carry it on to its destination.
func (g Config) divert(c *notify.Call, s socket, to netip.AddrPort) error {
	flags, err := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	if s.domain == unix.AF_INET6 {
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0) // the proxy's address is IPv4
	}
	proxy := inetSockaddr(s.domain, g.Proxy)
	if err = s.connect(c, proxy); errors.Is(err, unix.EINPROGRESS) {
		if err = s.await(c, unix.POLLOUT); err == nil {
			err = s.connect(c, proxy)
		}
	}
	if err != nil {
		return err
	}
	if err = s.introduce(c, wire.Diversion{To: to, Hurried: flags&unix.O_NONBLOCK != 0}); err != nil {
		// The socket must be left as a failed connect leaves it: unconnected, with no error pending.
		_ = s.callWith(unix.SYS_CONNECT, newSockaddr(unix.AF_UNSPEC))
		_, _ = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR)
	}
	return err
}

func (s socket) introduce(c *notify.Call, d wire.Diversion) error {
	if err := unix.Send(s.fd, d.Bytes(), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT); err != nil {
		return unix.ENETUNREACH
	}
	if err := s.await(c, unix.POLLIN); err != nil {
		return err
	}
	verdict := make([]byte, 1)
	if n, _, err := unix.Recvfrom(s.fd, verdict, unix.MSG_DONTWAIT); err != nil || n == 0 {
		return unix.ENETUNREACH
	}
	return asError(unix.Errno(verdict[0]))
}

// await gives up only if the caller is killed. After EINTR a caller would expect the connection to
// go on being made, and nobody would be left to take the proxy's answer out of the stream.
func (s socket) await(c *notify.Call, events int16) error {
	const checkEvery = 50 // ms
	for c.Valid() {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: events}}, checkEvery)
		if ready > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return unix.ESRCH
}
