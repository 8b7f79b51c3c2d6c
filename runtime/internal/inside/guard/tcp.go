package guard

import (
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/sockdiag"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// tcpGuard keeps TCP on the loopback device, and there to the reachable
// addresses and the sandbox's own listeners. The rest is the proxy's to judge.
type tcpGuard struct {
	Config
	naming sync.Mutex           // makes listen's check, call and record one step
	v6Only recent[uint64, bool] // has the inode of each listener that the sandbox opened
}

// pinToLoopback makes a socket deaf and mute on every other device, whatever
// it is bound to. Undoing it takes CAP_NET_RAW.
func pinToLoopback(s socket) error {
	const loopbackIndex = 1
	if index, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX); err == nil && index == loopbackIndex {
		return nil
	}
	return unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackIndex)
}

// bind takes any address, since a name alone lets no traffic in.
func (g *tcpGuard) bind(s socket, a sockaddr) error {
	g.naming.Lock()
	defer g.naming.Unlock()
	return s.bind(a)
}

func (g *tcpGuard) listen(s socket, backlog int) error {
	g.naming.Lock()
	defer g.naming.Unlock()
	if err := pinToLoopback(s); err != nil {
		return err
	}
	mine, err := asListener(s)
	if err != nil {
		return err
	}
	// With SO_REUSEPORT the kernel would let us take over a host server's clients.
	if mine.address.Port() != 0 {
		_, foreign, err := g.listenersOn(mine.address.Port())
		if err != nil {
			return err
		}
		if slices.ContainsFunc(foreign, mine.overlaps) {
			return unix.EADDRINUSE
		}
	}
	if err := unix.Listen(s.fd, backlog); err != nil {
		return err
	}
	// Only now is IPV6_V6ONLY sure not to change.
	if mine, err = asListener(s); err == nil {
		g.v6Only.put(mine.inode, mine.v6Only)
	}
	return err
}

func asListener(s socket) (l listener, err error) {
	name, err := unix.Getsockname(s.fd)
	if err != nil {
		return l, err
	}
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		l.address = netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		l.address = netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port))
		only, err := unix.GetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY)
		l.v6Only = err != nil || only != 0
	}
	l.inode, err = s.inode()
	return l, err
}

// listenersOn splits the machine's listeners on a port into the sandbox's and the rest.
// The caller holds g.naming.
func (g *tcpGuard) listenersOn(port uint16) (own, foreign []listener, err error) {
	all, err := sockdiag.Listeners(port)
	for _, found := range all {
		l := listener{address: found.Local, inode: found.Inode}
		var isOwn bool
		if l.v6Only, isOwn = g.v6Only.get(l.inode); isOwn {
			own = append(own, l)
		} else {
			foreign = append(foreign, l)
		}
	}
	return own, foreign, err
}

func (g *tcpGuard) connect(c *notify.Call, s socket, a sockaddr) error {
	to, err := a.destination(s.domain)
	if err != nil {
		return err
	}
	if err := pinToLoopback(s); err != nil {
		return err
	}
	switch direct, err := g.isDirect(to); {
	case err != nil:
		return err
	case direct:
		return s.connect(c, inetSockaddr(s.domain, to))
	}
	return g.divert(c, s, to)
}

// isDirect reports whether an address is reachable, or only the sandbox's own listeners answer there.
func (g *tcpGuard) isDirect(to netip.AddrPort) (bool, error) {
	if reachable := slices.Contains(g.Reachable, to); reachable || !to.Addr().IsLoopback() {
		return reachable, nil
	}
	g.naming.Lock()
	own, foreign, err := g.listenersOn(to.Port())
	g.naming.Unlock()
	answers := func(l listener) bool { return l.accepts(to.Addr()) }
	return slices.ContainsFunc(own, answers) && !slices.ContainsFunc(foreign, answers), err
}
