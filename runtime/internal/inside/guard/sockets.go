package guard

import (
	"encoding/binary"
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// socketGuard performs every bind, listen and connect of the sandbox.
type socketGuard struct {
	Config
	unixOnly bool // the network is the sandbox's own, or shared by choice
	handles  handles
	tcp      tcpGuard
	unix     *unixGuard
}

func guardSockets(all handlers, c Config) {
	g := &socketGuard{
		Config:   c,
		unixOnly: c.OwnNetwork || c.Plan().Network.Shared,
		tcp:      tcpGuard{Config: c},
		unix:     newUnixGuard(c, all[unix.SYS_BIND]),
	}
	g.handles.needed, g.handles.muted = sync.OnceValue(getfdRefused), c.Muted
	all[unix.SYS_SOCKET] = g.socket
	all[unix.SYS_SOCKETPAIR] = g.socketpair
	all[unix.SYS_BIND] = g.bind
	all[unix.SYS_LISTEN] = g.listen
	all[unix.SYS_CONNECT] = g.connect
}

const socketTypeMask = 0xf

// socketKind is the three arguments of socket, less the flags.
type socketKind struct{ domain, style, protocol int }

func (k socketKind) isInternet() bool { return k.domain == unix.AF_INET || k.domain == unix.AF_INET6 }

func (k socketKind) isTCP() bool {
	return k.isInternet() && k.style == unix.SOCK_STREAM && (k.protocol == 0 || k.protocol == unix.IPPROTO_TCP)
}

// socket is our copy of one of the caller's sockets.
type socket struct {
	fd int
	socketKind
}

func (s socket) bind(a sockaddr) error { return s.callWith(unix.SYS_BIND, a) }

func (s socket) callWith(nr uintptr, a sockaddr) error {
	_, _, errno := unix.Syscall(nr, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(len(a)))
	return asError(errno)
}

// connect blocks, or not, as the caller's own call would: the copy shares its flags and timeouts.
func (s socket) connect(c *notify.Call, a sockaddr) error {
	connect := func() error { return s.callWith(unix.SYS_CONNECT, a) }
	if flags, err := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0); err == nil && flags&unix.O_NONBLOCK != 0 {
		return connect()
	}
	return c.Block(connect)
}

func (s socket) inode() (uint64, error) {
	var stat unix.Stat_t
	err := unix.Fstat(s.fd, &stat)
	return stat.Ino, err
}

// socket hands out a sequenced-packet socket for a Unix datagram one. A
// datagram socket sends to any address in sendmsg's memory, which no filter
// can read. The stand-in keeps message boundaries but sends only to its peer.
func (g *socketGuard) socket(c *notify.Call) notify.Reply {
	asked := socketKind{c.Int(0), c.Int(1) & socketTypeMask, c.Int(2)}
	muted := asked.isUDP() && g.Muted
	if asked.isInternet() && !asked.isTCP() && !g.unixOnly && !muted {
		return notify.Error(unix.EPROTONOSUPPORT)
	}
	kind := asked
	if kind.domain == unix.AF_UNIX && (kind.style == unix.SOCK_DGRAM || kind.style == unix.SOCK_RAW) {
		kind.style = unix.SOCK_SEQPACKET
	}
	if kind == asked && !muted && !g.handles.needed() {
		return notify.Continue()
	}
	flags := c.Int(1) &^ socketTypeMask
	fd, err := g.handles.create(kind, flags)
	if err != nil {
		return notify.Error(err)
	}
	return notify.Descriptor(fd, flags&unix.SOCK_CLOEXEC != 0)
}

// socketpair is notified for datagram pairs only, and substitutes as socket does.
func (g *socketGuard) socketpair(c *notify.Call) notify.Reply {
	flags := c.Int(1) &^ socketTypeMask
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|flags, c.Int(2))
	if err != nil {
		return notify.Error(err)
	}
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	// A descriptor cannot be taken back, so find a bad address first.
	numbers := make([]byte, 8)
	if err := c.Read(c.Args[3], numbers); err != nil {
		return notify.Error(err)
	}
	for i, fd := range pair {
		theirs, err := c.Install(fd, flags&unix.SOCK_CLOEXEC != 0)
		if err != nil {
			return notify.Error(err)
		}
		binary.NativeEndian.PutUint32(numbers[4*i:], uint32(theirs))
	}
	return notify.Error(c.Write(c.Args[3], numbers))
}

// readSockaddr copies the address of bind or connect.
func readSockaddr(c *notify.Call) (sockaddr, error) {
	size := c.Int(2)
	if size < 0 || size > maxSockaddr {
		return nil, unix.EINVAL
	}
	a := make(sockaddr, size)
	return a, c.Read(c.Args[1], a)
}

// socketAndAddress copies the arguments of bind or connect. The socket is the caller's to close.
func (g *socketGuard) socketAndAddress(c *notify.Call) (socket, sockaddr, error) {
	s, err := g.handles.fetch(c)
	if err != nil {
		return s, nil, err
	}
	a, err := readSockaddr(c)
	if err == nil && !c.Valid() {
		err = unix.ESRCH
	}
	if err != nil {
		unix.Close(s.fd)
	}
	return s, a, err
}

func (g *socketGuard) bind(c *notify.Call) notify.Reply {
	s, a, err := g.socketAndAddress(c)
	if errors.Is(err, errConnected) || errors.Is(err, errListening) {
		err = unix.EINVAL
	}
	if err != nil {
		return notify.Error(err)
	}
	defer unix.Close(s.fd)
	bind := func() error { return g.tcp.bind(s, a) }
	if s.domain == unix.AF_UNIX {
		bind = func() error { return g.unix.bind(c, s, a) }
	} else if s.isUDP() && g.Muted {
		bind = func() error { return bindMuted(s, a) }
	}
	err = bind()
	if errors.Is(err, unix.EADDRINUSE) && g.handles.releaseAbandoned() {
		err = bind()
	}
	if err == nil {
		g.handles.bound(s)
	}
	return notify.Error(err)
}

func (g *socketGuard) listen(c *notify.Call) notify.Reply {
	s, err := g.handles.fetch(c)
	switch {
	case errors.Is(err, errListening):
		return notify.Value(0)
	case errors.Is(err, errConnected):
		return notify.Error(unix.EINVAL)
	case err != nil:
		return notify.Error(err)
	}
	defer unix.Close(s.fd)
	switch {
	case !c.Valid():
		err = unix.ESRCH
	case g.unixOnly || s.domain == unix.AF_UNIX:
		err = unix.Listen(s.fd, c.Int(1))
	case s.isTCP():
		err = g.tcp.listen(s, c.Int(1))
	default:
		err = unix.EOPNOTSUPP
	}
	if err == nil {
		g.handles.release(s, errListening)
	}
	return notify.Error(err)
}

func (g *socketGuard) connect(c *notify.Call) notify.Reply {
	s, a, err := g.socketAndAddress(c)
	if errors.Is(err, errConnected) || errors.Is(err, errListening) {
		err = unix.EISCONN
	}
	if err != nil {
		return notify.Error(err)
	}
	defer unix.Close(s.fd)
	switch {
	case a.family() == unix.AF_UNSPEC: // disconnects
		err = s.connect(c, a)
	case s.domain == unix.AF_UNIX:
		err = g.unix.connect(c, s, a)
	case g.OwnNetwork && s.isInternet():
		err = g.connectInOwnNetwork(c, s, a)
	case g.unixOnly || s.domain == unix.AF_NETLINK:
		err = s.connect(c, a)
	case s.isTCP():
		err = g.tcp.connect(c, s, a)
	default:
		err = unix.ENETUNREACH // muted, inherited, or passed in by a host socket
	}
	g.handles.connected(s, err)
	return notify.Error(err)
}
