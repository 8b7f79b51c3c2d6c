package guard

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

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

// readListeners is the slow way, for kernels without the sock_diag modules.
func readListeners(port uint16) ([]listener, error) {
	var all []listener
	for _, name := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		table, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // no IPv6
		}
		if err != nil {
			return nil, err
		}
		found, err := parseListeners(table, port)
		table.Close()
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// parseListeners stops at the first connection. The kernel lists the
// listeners first, and the rest of the table is long and slow to make.
func parseListeners(table io.Reader, port uint16) ([]listener, error) {
	const localColumn, stateColumn, inodeColumn, listening = 1, 3, 9, "0A"
	var found []listener
	lines := bufio.NewScanner(table)
	lines.Buffer(make([]byte, 512), 4096)
	for lines.Scan(); lines.Scan(); {
		fields := strings.Fields(lines.Text())
		if len(fields) <= inodeColumn || fields[stateColumn] != listening {
			break
		}
		address, ok := parseTableAddress(fields[localColumn])
		inode, err := strconv.ParseUint(fields[inodeColumn], 10, 64)
		if !ok || err != nil {
			return nil, errors.New("unexpected line in the kernel's TCP table: " + lines.Text())
		}
		if address.Port() == port {
			found = append(found, listener{address: address, inode: inode})
		}
	}
	return found, lines.Err()
}

// parseTableAddress reads hexadecimal 32-bit words in the machine's byte order, a colon and a port.
func parseTableAddress(text string) (netip.AddrPort, bool) {
	words, portText, _ := strings.Cut(text, ":")
	raw, err := hex.DecodeString(words)
	port, portErr := strconv.ParseUint(portText, 16, 16)
	for at := 0; at+4 <= len(raw); at += 4 {
		binary.NativeEndian.PutUint32(raw[at:], binary.BigEndian.Uint32(raw[at:]))
	}
	addr, ok := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)), ok && err == nil && portErr == nil
}
