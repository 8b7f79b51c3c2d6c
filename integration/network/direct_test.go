//go:build integration

package network

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// talk connects to each HOST:PORT as a blocking program does, and prints what it hears or why not.
const talk = `talk() { python3 -c 'import socket, sys
for place in sys.argv[1:]:
    host, port = place.split(":")
    try:
        s = socket.create_connection((host, int(port)))
        greeting = s.recv(5)
        s.sendall(b"back"); s.shutdown(socket.SHUT_WR)
        print(host, (greeting + s.makefile("rb").read()).decode())
    except OSError as e:
        print(host, e.strerror)' "$@"; }
`

// greeter speaks first, as ssh and mail servers do, and then echoes.
func greeter(t *testing.T, address string) int {
	l, port := listen(t, address)
	go serve(l, func(conn net.Conn) {
		fmt.Fprint(conn, "hello")
		_, _ = io.Copy(conn, conn)
	})
	return port
}

func TestPlainTCPReachesAllowedNamesAlone(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		rig.Must(t, serveDNS())
		port, other := greeter(t, remote), greeter(t, remote)
		secret := "leak" + strings.ToLower(w.Dir[strings.LastIndex(w.Dir, "/")+1:]) + ".far.test"
		script := talk + withPort(port, fmt.Sprintf("talk db.far.test:$PORT %s:$PORT other.far.test:%d private.far.test:%[2]d", secret, other))
		w.Policy(allow(port, "db.far.test", "other.far.test"))
		w.Sh(script).Prints("db.far.test helloback", secret+" Name or service not known", "other.far.test Network is unreachable").
			Says(secret+":443", fmt.Sprintf(`network.allow = ["other.far.test:%d"]`, other)).Hides("corp.test")
		if wasAskedFor(secret) || !wasAskedFor("db.far.test") {
			t.Error("the host's DNS server was asked for a refused name, or never for the allowed one")
		}

		w.Policy(fmt.Sprintf(`network.allow = ["*.far.test:*", "%s:%d"]`, remote, port))
		w.Sh(script).Prints(secret+" helloback", "private.far.test Network is unreachable").Says("a loopback address")
	})
}

func TestPlainTCPGoesThroughTheCompanyProxy(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		rig.Must(t, serveDNS())
		l, proxyPort := listen(t, "127.0.0.1")
		go serve(l, func(conn net.Conn) {
			var method, target string
			_, _ = fmt.Fscan(conn, &method, &target)
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s %s", method, target)
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		})
		w.Setenv("HTTPS_PROXY", fmt.Sprint("http://127.0.0.1:", proxyPort))
		w.Policy(allow(5432, "db.far.test"))
		w.Sh(talk + "talk db.far.test:5432").Prints("CONNECT db.far.test:5432")
	})
}

func TestOnlyAHostPortThatIsInUseIsARefusal(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		used := greeter(t, "127.0.0.1")
		l, unused := listen(t, "127.0.0.1")
		l.Close()
		w.Sh(talk+fmt.Sprintf("talk 127.0.0.1:%d; curl -s 127.0.0.1:%[1]d; echo $?", unused)).Prints("Connection refused", "7").Hides("denied")
		w.Sh(talk+fmt.Sprintf("talk 127.0.0.1:%d; curl -s 127.0.0.1:%[1]d; echo $?", used)).Prints("Connection refused", "7").
			Says(fmt.Sprintf(`network.allow = ["127.0.0.1:%d"]`, used), "(2 times)")
	})
}
