package wire

import (
	"encoding/binary"
	"net/netip"
)

// A program that knows no proxy connects to an address that the sandbox has no route to. Init
// connects its socket to the proxy instead, and sends a Diversion on it. The proxy answers with
// one byte, which is connect's errno or 0, and the rest of the stream is the program's.
//
// The command could send the same bytes itself, and would get what SOCKS5 gives it.
const (
	// DiversionMark begins no request of HTTP or SOCKS.
	DiversionMark = 0xd1
	DiversionSize = 20

	// ResolverAddress is where a sandbox with a network of its own finds its DNS server.
	ResolverAddress = "127.0.0.1:53"
	// DNSPort leads to that server at any address that the policy does not name.
	DNSPort = 53
)

// Diversion says where a program wanted to connect.
type Diversion struct {
	To netip.AddrPort
	// Hurried is set for a socket that does not block, whose owner has other things to do.
	Hurried bool
}

// Bytes is the Diversion as it is sent.
func (d Diversion) Bytes() []byte {
	b, address := []byte{DiversionMark, 0}, d.To.Addr().As16()
	if d.Hurried {
		b[1] = 1
	}
	return binary.BigEndian.AppendUint16(append(b, address[:]...), d.To.Port())
}

// ReadDiversion is the inverse of Bytes.
func ReadDiversion(b [DiversionSize]byte) Diversion {
	address := netip.AddrFrom16([16]byte(b[2:18])).Unmap()
	return Diversion{To: netip.AddrPortFrom(address, binary.BigEndian.Uint16(b[18:])), Hurried: b[1] != 0}
}
