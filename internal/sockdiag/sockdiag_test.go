package sockdiag

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func listen(t *testing.T) netip.AddrPort {
	server, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return netip.MustParseAddrPort(server.Addr().String())
}

func TestBothSourcesFindARealListener(t *testing.T) {
	want := listen(t)
	found, err := readListeners(want.Port())
	if err != nil || len(found) != 1 || found[0].Local != want || found[0].Inode == 0 {
		t.Errorf("from /proc: got %v, %v; want %v", found, err, want)
	}
	// ENOENT is a kernel without the module.
	if queried, err := queryListeners(want.Port()); !errors.Is(err, unix.ENOENT) && !slices.Equal(queried, found) {
		t.Errorf("from sock_diag: got %v, %v; want %v", queried, err, found)
	}
}

func TestBothSourcesFindAConnectionOnAnyDevice(t *testing.T) {
	server := listen(t)
	_, noModule := queryListeners(server.Port())
	for _, device := range []string{"", "lo"} {
		dialer := net.Dialer{Control: func(_, _ string, c syscall.RawConn) error {
			return c.Control(func(fd uintptr) { _ = syscall.BindToDevice(int(fd), device) })
		}}
		conn, err := dialer.Dial("tcp", server.String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		local := netip.MustParseAddrPort(conn.LocalAddr().String())
		found, err := Connection(local, server)
		if err != nil || found.UID != os.Geteuid() || found.Inode == 0 {
			t.Fatalf("device %q: got %+v, %v", device, found, err)
		}
		if all, err := readTables(func(Socket) bool { return true }); !slices.Contains(all, found) {
			t.Errorf("device %q: /proc lacks %+v: %v", device, found, err)
		}
		if queried, err := queryConnection(local, server); noModule == nil && !slices.Contains(queried, found) {
			t.Errorf("device %q: sock_diag gave %+v, %v", device, queried, err)
		}
	}
	if found, err := Connection(server, netip.MustParseAddrPort("127.0.0.1:1")); !errors.Is(err, ErrNoSocket) {
		t.Errorf("a listener passed for a connection: %+v, %v", found, err)
	}
}

func TestReadingStopsAtTheFirstConnection(t *testing.T) {
	found, err := parseTable(strings.NewReader(`heading
 0: 00000000000000000000000001000000:0050 00000000:0000 0A 0:0 0:0 0 7 0 11 1
 1: 0000000000000000FFFF00000200007F:0050 00000000:0000 0A 0:0 0:0 0 0 0 12 1
 2: 0100007F:0050 0100007F:9000 01 0:0 0:0 0 0 0 14 1
 not read
`), func(s Socket) bool { return s.Listening })
	at := netip.MustParseAddrPort
	want := []Socket{{at("[::1]:80"), at("0.0.0.0:0"), true, 7, 11}, {at("127.0.0.2:80"), at("0.0.0.0:0"), true, 0, 12}}
	if err != nil || !slices.Equal(found, want) {
		t.Errorf("got %v, %v", found, err)
	}
}

func FuzzParseTable(f *testing.F) {
	f.Add("heading\n 0: 0100007F:0050 00000000:0000 0A 0:0 0:0 0 0 0 77 1\n")
	f.Fuzz(func(t *testing.T, table string) {
		found, _ := parseTable(strings.NewReader(table), func(Socket) bool { return true })
		for _, s := range found {
			if !s.Local.IsValid() || !s.Peer.IsValid() {
				t.Errorf("found %v", s)
			}
		}
	})
}
