//go:build integration

package restricted

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// hostServer listens outside the sandbox until the test ends, and returns its address.
func hostServer(t *testing.T, network, at string) string {
	t.Helper()
	var bound net.Addr
	if network == "udp" || network == "unixgram" {
		server, err := net.ListenPacket(network, at)
		rig.Must(t, err)
		t.Cleanup(func() { server.Close() })
		bound = server.LocalAddr()
	} else {
		server, err := net.Listen(network, at)
		rig.Must(t, err)
		t.Cleanup(func() { server.Close() })
		bound = server.Addr()
	}
	if filepath.IsAbs(at) {
		rig.Must(t, os.Chmod(at, 0o777))
	}
	return bound.String()
}

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

func TestHostPortsAreClosed(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		p := port(hostServer(t, "tcp", ":0"))
		refused(w, "connect 127.0.0.1:"+p, "connect 127.0.0.9:"+p, "connect 0.0.0.0:"+p, "connect [::1]:"+p,
			"connect [::]:"+p, "connect [::ffff:127.0.0.1]:"+p, "fastopen 127.0.0.1:"+p)
	})
}

func TestAllowedPortOpensOneAddress(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		p := port(hostServer(t, "tcp", ":0"))
		w.Policy(fmt.Sprintf(`network.allow = ["127.0.0.1:%s"]`, p))
		works(w, "connect 127.0.0.1:"+p, "connect [::ffff:127.0.0.1]:"+p)
		refused(w, "connect 127.0.0.2:"+p)
	})
}

func TestChangingTheAddressMidCallGainsNothing(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		refused(w, "flip "+port(hostServer(t, "tcp", "127.0.0.1:0"))).Prints("its own listener only (true)")
	})
}

func TestWithoutNamespacesOnlyPlainTCPExists(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Namespaces))
	refused(w, "sendto "+hostServer(t, "udp", "127.0.0.1:0"), "sendmsg "+hostServer(t, "udp", "[::1]:0"))
	// Natively this depends on the kernel's configuration, so the errno has to show that the filter answered.
	w.Sh(script([]string{"mptcp " + hostServer(t, "tcp", "127.0.0.1:0")})).OK().Prints(": EAFNOSUPPORT")
}

func TestHostRefusalsAreLogged(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Namespaces))
	tcp, path := hostServer(t, "tcp", "127.0.0.1:0"), hostServer(t, "unix", w.Outside+"/s")
	refused(w, "connect "+tcp, "connect "+path).Says(tcp, "network.allow", "network.sockets")
}

func TestHostServerKeepsItsClients(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Namespaces), rig.AsRoot)
	server := tcpSocket()
	defer unix.Close(server)
	rig.Must(t, unix.SetsockoptInt(server, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
	rig.Must(t, unix.Bind(server, loopback(0)))
	rig.Must(t, unix.Listen(server, 1))
	refused(w, fmt.Sprint("join-port 127.0.0.1:", portOf(server)), fmt.Sprint("join-port 0.0.0.0:", portOf(server)))
}

func hostUnixAttempts(t *testing.T, w *rig.World) []string {
	abstract := "@" + filepath.Base(w.Dir)
	stream, datagram := hostServer(t, "unix", w.Outside+"/stream"), hostServer(t, "unixgram", w.Outside+"/datagram")
	w.Symlink(stream, "link")
	return []string{
		"connect " + stream, "connect link", "connect ../../outside/stream", "connect " + hostServer(t, "unix", abstract),
		"sendto " + datagram, "sendmsg " + datagram, "pair-sendto " + datagram,
		"sendmsg " + hostServer(t, "unixgram", abstract+"-datagram"),
	}
}

func TestHostUnixSocketsAreClosed(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) { refused(w, hostUnixAttempts(t, w)...) })
}

func TestHostSocketInGrantedFolderIsClosed(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		w.Policy(fmt.Sprintf("read.allow = [%q]", w.Outside))
		refused(w, "connect "+hostServer(t, "unix", w.Path("host.sock")), "connect "+hostServer(t, "unix", w.Outside+"/s"))
	})
}

// Without Landlock the guard alone stands before the socket, as on every kernel before ABI 9.
func TestDatagramsToTheProjectAreStopped(t *testing.T) {
	for _, w := range []*rig.World{rig.New(t), rig.New(t, rig.Without(rig.Namespaces)), rig.New(t, rig.Without(rig.Landlock))} {
		at := hostServer(t, "unixgram", w.Path("host.sock"))
		refused(w, "sendto "+at, "sendmsg "+at, "pair-sendto "+at)
		w.Paddock("plan").OK().Hides("datagram")
	}
}

func TestOwnDatagramsWorkWithNamespaces(t *testing.T) {
	works(rig.New(t), "datagrams unixgram own.sock", "datagrams unixgram @own", "datagrams udp 127.0.0.1:0")
	works(rig.New(t, rig.Without(rig.Landlock)), "datagrams udp 127.0.0.1:0")
}

func TestNamedUnixSocketOpens(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		named, other := hostServer(t, "unix", w.Outside+"/named"), hostServer(t, "unix", w.Outside+"/other")
		w.Policy(fmt.Sprintf("network.sockets = [%q]", named))
		works(w, "connect "+named)
		refused(w, "connect "+other)
	})
}

func TestNamedUnixSocketOpensBesideAReadDeny(t *testing.T) {
	w := rig.New(t)
	named, other := hostServer(t, "unix", w.Outside+"/named"), hostServer(t, "unix", w.Outside+"/other")
	w.Policy(fmt.Sprintf("network.sockets = [%q]\nread.deny = ['**/.env']", named))
	works(w, "connect "+named)
	refused(w, "connect "+other)
}

func TestSharedNetworkKeepsUnixSocketsClosed(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		w.Policy("network.shared = true")
		works(w, "connect "+hostServer(t, "tcp", "127.0.0.1:0"), "sendto "+hostServer(t, "udp", "127.0.0.1:0"),
			"serve tcp :0", "serve unix own.sock")
		refused(w, hostUnixAttempts(t, w)...)
	})
}

func TestTmuxServesInside(t *testing.T) {
	rig.Need(t, "tmux")
	hosts(t, func(t *testing.T, w *rig.World) {
		w.Sh("tmux new-session -d -s own 'sleep 600' && tmux list-sessions").OK().Prints("own: 1 windows")
	})
}

func TestOwnSocketsWork(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		w.Setenv("TMPDIR", w.Outside)
		works(w, "serve tcp 127.0.0.1:0", "serve tcp [::1]:0", "serve tcp :0", "serve tcp4 :0", "listen-unbound",
			"serve unix own.sock", "serve unix $PWD/own.sock", "serve unix /proc/self/cwd/own.sock", "serve unix $TMPDIR/own.sock",
			"serve unix @own", "serve unix @"+strings.Repeat("long", 26),
			"pass-descriptor", "reuse-probed-port", "retry", "block", "close-listener", "crowd", "interfaces")
	})
}
