package egress

import (
	"net"
	"os"

	"github.com/paddock-sandbox/paddock/internal/sockdiag"
)

// fromOwnUser reports whether the other end of a loopback connection belongs
// to the user that the proxy runs as.
func fromOwnUser(conn net.Conn) bool {
	near, nearOK := conn.LocalAddr().(*net.TCPAddr)
	far, farOK := conn.RemoteAddr().(*net.TCPAddr)
	if !nearOK || !farOK {
		return false
	}
	peer, err := sockdiag.Connection(far.AddrPort(), near.AddrPort())
	// A closed socket has no inode, and the kernel then reports uid 0, which must not pass for root.
	return err == nil && peer.Inode != 0 && peer.UID == os.Geteuid()
}
