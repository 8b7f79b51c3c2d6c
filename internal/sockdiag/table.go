package sockdiag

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

// readTables reads each of the kernel's tables up to the first socket that is not wanted.
func readTables(wanted func(Socket) bool) ([]Socket, error) {
	var all []Socket
	for _, name := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		table, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // no IPv6
		}
		if err != nil {
			return nil, err
		}
		found, err := parseTable(table, wanted)
		table.Close()
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func parseTable(table io.Reader, wanted func(Socket) bool) ([]Socket, error) {
	var found []Socket
	lines := bufio.NewScanner(table)
	lines.Buffer(make([]byte, 512), 4096)
	for lines.Scan(); lines.Scan(); {
		s, ok := parseLine(strings.Fields(lines.Text()))
		if !ok {
			return nil, errors.New("unexpected line in the kernel's TCP table: " + lines.Text())
		}
		if !wanted(s) {
			break
		}
		found = append(found, s)
	}
	return found, lines.Err()
}

func parseLine(fields []string) (Socket, bool) {
	const localColumn, peerColumn, stateColumn, uidColumn, inodeColumn, listening = 1, 2, 3, 7, 9, "0A"
	if len(fields) <= inodeColumn {
		return Socket{}, false
	}
	local, localOK := parseAddress(fields[localColumn])
	peer, peerOK := parseAddress(fields[peerColumn])
	uid, uidErr := strconv.Atoi(fields[uidColumn])
	inode, inodeErr := strconv.ParseUint(fields[inodeColumn], 10, 64)
	return Socket{local, peer, fields[stateColumn] == listening, uid, inode}, localOK && peerOK && uidErr == nil && inodeErr == nil
}

// parseAddress reads hexadecimal 32-bit words in the machine's byte order, a colon and a port.
func parseAddress(text string) (netip.AddrPort, bool) {
	words, portText, _ := strings.Cut(text, ":")
	raw, err := hex.DecodeString(words)
	port, portErr := strconv.ParseUint(portText, 16, 16)
	for at := 0; at+4 <= len(raw); at += 4 {
		binary.NativeEndian.PutUint32(raw[at:], binary.BigEndian.Uint32(raw[at:]))
	}
	addr, ok := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)), ok && err == nil && portErr == nil
}
