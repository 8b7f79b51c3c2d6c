package guard

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"
)

// sockaddr is our copy of a struct sockaddr.
type sockaddr []byte

const (
	familySize     = 2
	maxSockaddr    = 128
	shortSockaddr6 = 24 // without the scope id, which the kernel also accepts
)

func newSockaddr(family uint16, rest ...[]byte) sockaddr {
	return append(binary.NativeEndian.AppendUint16(nil, family), bytes.Join(rest, nil)...)
}

// family is -1 for an address too short to have one.
func (a sockaddr) family() int {
	if len(a) < familySize {
		return -1
	}
	return int(binary.NativeEndian.Uint16(a))
}

// destination is where a TCP socket of the given domain would connect, with
// IPv4-mapped and unspecified addresses spelt out.
func (a sockaddr) destination(domain int) (netip.AddrPort, error) {
	var addr netip.Addr
	switch {
	case domain == unix.AF_INET && len(a) < unix.SizeofSockaddrInet4, domain == unix.AF_INET6 && len(a) < shortSockaddr6:
		return netip.AddrPort{}, unix.EINVAL
	case a.family() != domain:
		return netip.AddrPort{}, unix.EAFNOSUPPORT
	case domain == unix.AF_INET:
		addr = netip.AddrFrom4([4]byte(a[4:8]))
	default:
		addr = netip.AddrFrom16([16]byte(a[8:24])).Unmap()
	}
	switch addr {
	case netip.IPv4Unspecified():
		addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		addr = netip.IPv6Loopback()
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(a[2:])), nil
}

// inetSockaddr is the inverse of destination. Connecting to it, and not to the
// caller's spelling, leaves the kernel nothing to interpret.
func inetSockaddr(domain int, to netip.AddrPort) sockaddr {
	port := binary.BigEndian.AppendUint16(nil, to.Port())
	if domain == unix.AF_INET {
		return newSockaddr(unix.AF_INET, port, to.Addr().AsSlice(), make([]byte, 8))
	}
	addr := to.Addr().As16()
	return newSockaddr(unix.AF_INET6, port, make([]byte, 4), addr[:], make([]byte, 4))
}

// unixName is a path, or an abstract name with its leading NUL, or empty.
func (a sockaddr) unixName() (string, error) {
	if a.family() != unix.AF_UNIX || len(a) > unix.SizeofSockaddrUnix {
		return "", unix.EINVAL
	}
	name := string(a[familySize:])
	if !isAbstract(name) {
		name, _, _ = strings.Cut(name, "\x00")
	}
	return name, nil
}

func isAbstract(name string) bool { return strings.HasPrefix(name, "\x00") }

func unixSockaddr(name string) sockaddr { return newSockaddr(unix.AF_UNIX, []byte(name)) }

// privateName moves an abstract name below prefix. A name that is already
// there, as getsockname reports it, stays.
func privateName(prefix, name string) string {
	if strings.HasPrefix(name, prefix) {
		return name
	}
	if private := prefix + name[1:]; familySize+len(private) <= unix.SizeofSockaddrUnix {
		return private
	}
	sum := sha256.Sum256([]byte(name))
	return prefix + hex.EncodeToString(sum[:])
}
