package guard

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDestinationHasOneSpelling(t *testing.T) {
	for _, c := range []struct {
		domain      int
		given, want string
	}{
		{unix.AF_INET, "127.0.0.2:80", "127.0.0.2:80"},
		{unix.AF_INET, "0.0.0.0:80", "127.0.0.1:80"},
		{unix.AF_INET6, "[::]:80", "[::1]:80"},
		{unix.AF_INET6, "[::ffff:192.0.2.1]:443", "192.0.2.1:443"},
		{unix.AF_INET6, "[::ffff:0.0.0.0]:443", "127.0.0.1:443"},
	} {
		got, err := inetSockaddr(c.domain, netip.MustParseAddrPort(c.given)).destination(c.domain)
		if err != nil || got.String() != c.want {
			t.Errorf("%s: got %v, %v; want %s", c.given, got, err, c.want)
		}
	}
	six := inetSockaddr(unix.AF_INET6, netip.MustParseAddrPort("[::1]:80"))
	if _, err := six.destination(unix.AF_INET); !errors.Is(err, unix.EAFNOSUPPORT) {
		t.Errorf("an IPv6 address on an IPv4 socket: %v", err)
	}
}

func FuzzSockaddr(f *testing.F) {
	const prefix = "\x00private/"
	f.Add([]byte(inetSockaddr(unix.AF_INET, netip.MustParseAddrPort("127.0.0.1:1"))))
	f.Add([]byte(inetSockaddr(unix.AF_INET6, netip.MustParseAddrPort("[::]:1"))))
	f.Add([]byte(unixSockaddr("\x00" + strings.Repeat("n", 107))))
	f.Add([]byte(unixSockaddr("path\x00junk")))
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, domain := range []int{unix.AF_INET, unix.AF_INET6} {
			if to, err := sockaddr(raw).destination(domain); err == nil {
				if again, err := inetSockaddr(domain, to).destination(domain); err != nil || again != to {
					t.Errorf("judged %v, but would connect to %v (%v)", to, again, err)
				}
			}
		}
		if name, err := sockaddr(raw).unixName(); err == nil && isAbstract(name) {
			private := privateName(prefix, name)
			if !strings.HasPrefix(private, prefix) || len(unixSockaddr(private)) > unix.SizeofSockaddrUnix || privateName(prefix, private) != private {
				t.Errorf("%q became %q", name, private)
			}
		}
	})
}

func TestListenersOverlap(t *testing.T) {
	on := func(addr string, v6Only bool) listener {
		return listener{address: netip.AddrPortFrom(netip.MustParseAddr(addr), 1), v6Only: v6Only}
	}
	for _, c := range []struct {
		a, b listener
		want bool
	}{
		{on("127.0.0.1", false), on("127.0.0.1", false), true},
		{on("127.0.0.1", false), on("127.0.0.2", false), false},
		{on("0.0.0.0", false), on("127.0.0.1", false), true},
		{on("0.0.0.0", false), on("::1", false), false},
		{on("::", false), on("0.0.0.0", false), true},
		{on("::", true), on("127.0.0.1", false), false},
		{on("::", true), on("::1", false), true},
	} {
		if c.a.overlaps(c.b) != c.want || c.b.overlaps(c.a) != c.want {
			t.Errorf("%v and %v: want %v", c.a, c.b, c.want)
		}
	}
}

func TestBothSourcesFindARealListener(t *testing.T) {
	server, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	want := netip.MustParseAddrPort(server.Addr().String())
	found, err := readListeners(want.Port())
	if err != nil || len(found) != 1 || found[0].address != want || found[0].inode == 0 {
		t.Errorf("from /proc: got %v, %v; want %v", found, err, want)
	}
	// ENOENT is a kernel without the module.
	if queried, err := queryListeners(want.Port()); !errors.Is(err, unix.ENOENT) && !slices.Equal(queried, found) {
		t.Errorf("from sock_diag: got %v, %v; want %v", queried, err, found)
	}
}

func TestParseListenersStopsAtTheFirstConnection(t *testing.T) {
	found, err := parseListeners(strings.NewReader(`heading
 0: 00000000000000000000000001000000:0050 0:0000 0A 0:0 0:0 0 0 0 11 1
 1: 0000000000000000FFFF00000200007F:0050 0:0000 0A 0:0 0:0 0 0 0 12 1
 2: 0100007F:0051 0:0000 0A 0:0 0:0 0 0 0 13 1
 3: 0100007F:0050 0100007F:9000 01 0:0 0:0 0 0 0 14 1
`), 80)
	want := []listener{
		{address: netip.MustParseAddrPort("[::1]:80"), inode: 11},
		{address: netip.MustParseAddrPort("127.0.0.2:80"), inode: 12},
	}
	if err != nil || !slices.Equal(found, want) {
		t.Errorf("got %v, %v", found, err)
	}
}

func FuzzParseListeners(f *testing.F) {
	f.Add("heading\n 0: 0100007F:0050 00000000:0000 0A 0:0 0:0 0 0 0 77 1\n")
	f.Fuzz(func(t *testing.T, table string) {
		found, _ := parseListeners(strings.NewReader(table), 80)
		for _, l := range found {
			if !l.address.IsValid() || l.address.Port() != 80 {
				t.Errorf("found %v", l)
			}
		}
	})
}

func FuzzProcessName(f *testing.F) {
	f.Add("x) S 1 1 1 (")
	f.Fuzz(func(t *testing.T, name string) {
		got, ok := parseStat(9, []byte("9 ("+name+") R 7 8 6 0"))
		if want := (process{pid: 9, parent: 7, group: 8, state: 'R'}); !ok || got != want {
			t.Errorf("got %+v", got)
		}
	})
}

func TestMembersAreDescendants(t *testing.T) {
	// A child is listed until it is waited for.
	child := exec.Command(os.Args[0], "-test.run=^$")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	if err := checkMember(child.Process.Pid); err != nil {
		t.Errorf("child: %v", err)
	}
	if list := members(anyProcess); len(list) != 1 || list[0].pid != child.Process.Pid {
		t.Errorf("members: %v", list)
	}
	if err := checkMember(os.Getpid()); !errors.Is(err, unix.EPERM) {
		t.Errorf("self: %v", err)
	}
	if err := child.Wait(); err != nil {
		t.Fatal(err)
	}
	if err := checkMember(child.Process.Pid); !errors.Is(err, unix.ESRCH) {
		t.Errorf("ended child: %v", err)
	}
}

func TestRecentIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	var r recent[int, int]
	for key := range 5 * generationSize {
		r.put(key, key)
		if _, found := r.get(0); !found {
			t.Fatalf("lost a key in use after %d others", key)
		}
	}
	if _, found := r.get(1); found || len(r.young)+len(r.old) > 2*generationSize {
		t.Errorf("holds %d keys", len(r.young)+len(r.old))
	}
}
