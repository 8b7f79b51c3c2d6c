package egress

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// socketOwner is who holds one end of a TCP connection. A closed socket has no
// inode, and the kernel then reports uid 0, which must not pass for root.
type socketOwner struct{ uid, inode uint32 }

// fromOwnUser reports whether the other end of a loopback connection belongs
// to the user that the proxy runs as.
func fromOwnUser(conn net.Conn) bool {
	near, nearOK := conn.LocalAddr().(*net.TCPAddr)
	far, farOK := conn.RemoteAddr().(*net.TCPAddr)
	if !nearOK || !farOK {
		return false
	}
	owner, err := ownerByNetlink(far.AddrPort(), near.AddrPort())
	if err != nil {
		// Some kernels lack tcp_diag. The table is slower but always there.
		owner, err = ownerByProc(far.AddrPort(), near.AddrPort())
	}
	return err == nil && owner.inode != 0 && int(owner.uid) == os.Geteuid()
}

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

// Offsets in inet_diag_req_v2 and inet_diag_msg; see sock_diag(7).
const (
	diagRequestSize = 56
	diagRequestID   = 8
	diagAnswerSize  = 72
	diagAnswerState = 1
	diagAnswerUID   = 64
	diagAnswerInode = 68
)

func ownerByNetlink(from, to netip.AddrPort) (socketOwner, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socketOwner{}, err
	}
	defer unix.Close(fd)

	message := make([]byte, unix.SizeofNlMsghdr+diagRequestSize)
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	binary.NativeEndian.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(message[6:], unix.NLM_F_REQUEST)
	request := message[unix.SizeofNlMsghdr:]
	request[0], request[1] = unix.AF_INET6, unix.IPPROTO_TCP
	if from.Addr().Unmap().Is4() {
		request[0] = unix.AF_INET
	}
	id := request[diagRequestID:]
	binary.BigEndian.PutUint16(id, from.Port())
	binary.BigEndian.PutUint16(id[2:], to.Port())
	copy(id[4:], from.Addr().Unmap().AsSlice())
	copy(id[20:], to.Addr().Unmap().AsSlice())
	// The guard binds sockets to the device, and those are found only by its index.
	binary.NativeEndian.PutUint32(id[36:], loopbackIndex)
	binary.NativeEndian.PutUint64(id[40:], ^uint64(0)) // INET_DIAG_NOCOOKIE
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return socketOwner{}, err
	}

	// The kernel has answered by the time the send returns.
	reply := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT)
	if err != nil {
		return socketOwner{}, err
	}
	found := reply[unix.SizeofNlMsghdr:]
	if n < unix.SizeofNlMsghdr+diagAnswerSize || binary.NativeEndian.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY ||
		found[diagAnswerState] == unix.BPF_TCP_LISTEN {
		return socketOwner{}, errNoSocket
	}
	return socketOwner{binary.NativeEndian.Uint32(found[diagAnswerUID:]), binary.NativeEndian.Uint32(found[diagAnswerInode:])}, nil
}

var errNoSocket = errors.New("no such socket")

func ownerByProc(from, to netip.AddrPort) (socketOwner, error) {
	owner, err := searchTable("/proc/net/tcp", procAddress(from, false), procAddress(to, false))
	if err != nil {
		// An IPv6 socket can hold an IPv4 connection.
		return searchTable("/proc/net/tcp6", procAddress(from, true), procAddress(to, true))
	}
	return owner, nil
}

// procAddress spells an address as the kernel's tables do: in native words.
func procAddress(a netip.AddrPort, wide bool) string {
	raw := a.Addr().Unmap().AsSlice()
	if wide {
		mapped := a.Addr().As16()
		raw = mapped[:]
	}
	text := ""
	for ; len(raw) > 0; raw = raw[4:] {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(raw))
	}
	return fmt.Sprintf("%s:%04X", text, a.Port())
}

func searchTable(path, from, to string) (socketOwner, error) {
	table, err := os.Open(path)
	if err != nil {
		return socketOwner{}, err
	}
	defer table.Close()
	for lines := bufio.NewScanner(table); lines.Scan(); {
		if f := strings.Fields(lines.Text()); len(f) > 9 && f[1] == from && f[2] == to {
			uid, uidErr := strconv.ParseUint(f[7], 10, 32)
			inode, inodeErr := strconv.ParseUint(f[9], 10, 32)
			return socketOwner{uint32(uid), uint32(inode)}, errors.Join(uidErr, inodeErr)
		}
	}
	return socketOwner{}, errNoSocket
}
