package guard

import "net/netip"

// listener is a listening TCP socket.
type listener struct {
	address netip.AddrPort
	inode   uint64
	v6Only  bool // false where unknown, which errs towards a wider reach
}

func (l listener) accepts(to netip.Addr) bool {
	switch l.address.Addr() {
	case netip.IPv4Unspecified():
		return to.Is4()
	case netip.IPv6Unspecified():
		return to.Is6() || !l.v6Only
	default:
		return to == l.address.Addr()
	}
}

// overlaps reports whether two listeners on one port would share any client.
func (l listener) overlaps(other listener) bool {
	return l.accepts(other.address.Addr()) || other.accepts(l.address.Addr())
}
