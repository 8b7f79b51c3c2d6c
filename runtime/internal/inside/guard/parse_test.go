package guard

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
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
