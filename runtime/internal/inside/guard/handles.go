package guard

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

const maxHandles = 512

// What fetch says of a socket that it no longer has a handle to.
var (
	errConnected = errors.New("the socket is connected")
	errListening = errors.New("the socket is listening")
	errUnused    = errors.New("the socket is as good as new")
)

// handles gets at the caller's sockets. Where pidfd_getfd is refused, as in
// Docker, we create them all and keep a handle to each. A handle keeps its
// socket open behind the owner's close, so it goes at listen or connect.
type handles struct {
	needed   func() bool
	muted    bool // UDP sockets are
	mu       sync.Mutex
	kept     []handle // oldest first
	released recent[uint64, releasedSocket]
}

type handle struct {
	socket
	inode uint64
	named bool
}

type releasedSocket struct {
	socketKind
	state error
}

func getfdRefused() bool {
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return true
	}
	defer unix.Close(self)
	fd, err := unix.PidfdGetfd(self, self, 0)
	if err != nil {
		return true
	}
	unix.Close(fd)
	return false
}

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

// create returns a new socket, for the caller to close.
func (h *handles) create(kind socketKind, flags int) (int, error) {
	fd, err := unix.Socket(kind.domain, kind.style|flags|unix.SOCK_CLOEXEC, kind.protocol)
	if err == nil && h.muted && kind.isUDP() {
		if err = mute(socket{fd, kind}); err != nil {
			unix.Close(fd)
		}
	}
	if err != nil || !h.needed() {
		return fd, err
	}
	kept := handle{socket: socket{fd, kind}}
	if kept.inode, err = kept.socket.inode(); err == nil {
		fd, err = duplicate(fd)
	}
	if err != nil {
		unix.Close(kept.fd)
		return -1, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.kept) == maxHandles {
		// An unnamed socket can be made anew if it turns out to be in use.
		h.drop(max(0, slices.IndexFunc(h.kept, func(k handle) bool { return !k.named })), errUnused)
	}
	h.kept = append(h.kept, kept)
	return fd, nil
}

// fetch returns a copy of the socket in the call's first argument.
func (h *handles) fetch(c *notify.Call) (socket, error) {
	if !h.needed() {
		fd, err := c.File(c.Int(0))
		if err != nil {
			return socket{}, err
		}
		return describe(fd)
	}
	link, err := c.ReadlinkProc("fd/" + strconv.Itoa(c.Int(0)))
	if err != nil {
		return socket{}, unix.EBADF
	}
	inode, isSocket := socketInode(link)
	if !isSocket {
		return socket{}, unix.ENOTSOCK
	}
	if s, found, err := h.copyOf(inode); found {
		return s, err
	}
	was, found := h.released.get(inode)
	switch {
	case !found: // from accept or socketpair
		return socket{}, errConnected
	case errors.Is(was.state, errUnused):
		return h.renew(c, was.socketKind)
	default:
		return socket{}, was.state
	}
}

func socketInode(link string) (uint64, bool) {
	number, isSocket := strings.CutPrefix(link, "socket:[")
	inode, err := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
	return inode, isSocket && err == nil
}

// describe closes fd if it fails.
func describe(fd int) (socket, error) {
	domain, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	style, styleErr := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	protocol, protocolErr := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	if err = errors.Join(err, styleErr, protocolErr); err != nil {
		unix.Close(fd)
	}
	return socket{fd, socketKind{domain, style, protocol}}, err
}

func (h *handles) copyOf(inode uint64) (s socket, found bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := h.index(inode)
	if i < 0 {
		return s, false, nil
	}
	s = h.kept[i].socket
	s.fd, err = duplicate(s.fd)
	return s, true, err
}

// renew puts a new socket in place of one that is tried again after its handle went.
func (h *handles) renew(c *notify.Call, kind socketKind) (socket, error) {
	flags, err := descriptorField(c, c.Int(0), "flags", 8)
	if err != nil {
		return socket{}, err
	}
	fd, err := h.create(kind, flags&unix.O_NONBLOCK)
	if err != nil {
		return socket{}, err
	}
	if err = c.Replace(c.Int(0), fd, flags&unix.O_CLOEXEC != 0); err != nil {
		unix.Close(fd)
	}
	return socket{fd, kind}, err
}

func (h *handles) index(inode uint64) int {
	return slices.IndexFunc(h.kept, func(k handle) bool { return k.inode == inode })
}

func (h *handles) drop(i int, state error) {
	h.released.put(h.kept[i].inode, releasedSocket{h.kept[i].socketKind, state})
	unix.Close(h.kept[i].fd)
	h.kept = slices.Delete(h.kept, i, i+1)
}

// update runs change with the index of the handle to s, if there is one.
func (h *handles) update(s socket, change func(i int)) {
	if !h.needed() {
		return
	}
	inode, err := s.inode()
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := h.index(inode); err == nil && i >= 0 {
		change(i)
	}
}

func (h *handles) release(s socket, state error) {
	h.update(s, func(i int) { h.drop(i, state) })
}

func (h *handles) bound(s socket) {
	if s.domain == unix.AF_NETLINK {
		h.release(s, errConnected)
		return
	}
	h.update(s, func(i int) { h.kept[i].named = true })
}

// connected lets go after a failure too: a socket kept open would go on
// firing in the epoll set of an owner who has closed it.
func (h *handles) connected(s socket, result error) {
	if !h.needed() {
		return
	}
	state := errUnused
	if s.style != unix.SOCK_DGRAM && (result == nil || errors.Is(result, unix.EINPROGRESS) && !hungUp(s)) {
		state = errConnected
	}
	h.release(s, state)
}

func hungUp(s socket) bool {
	events := []unix.PollFd{{Fd: int32(s.fd)}}
	_, err := unix.Poll(events, 0)
	return err == nil && events[0].Revents&unix.POLLHUP != 0
}

// releaseAbandoned frees the addresses of sockets that were bound and then
// closed, as by a program that looks for a free port. It reports whether there were any.
func (h *handles) releaseAbandoned() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.ContainsFunc(h.kept, func(k handle) bool { return k.named }) {
		return false
	}
	open, before := openSockets(), len(h.kept)
	for i := before - 1; i >= 0; i-- {
		if h.kept[i].named && !open[h.kept[i].inode] {
			h.drop(i, errUnused)
		}
	}
	return len(h.kept) < before
}

// openSockets is the set of inodes of the sockets that the sandbox's processes have open.
func openSockets() map[uint64]bool {
	open := map[uint64]bool{}
	for _, p := range members(anyProcess) {
		dir := procPath(p.pid) + "/fd/"
		entries, _ := os.ReadDir(dir) // it may have ended
		for _, entry := range entries {
			link, _ := os.Readlink(dir + entry.Name())
			if inode, isSocket := socketInode(link); isSocket {
				open[inode] = true
			}
		}
	}
	return open
}
