//go:build integration

// Package network tests egress through `paddock run`. Every server is the
// tests' own, on the loopback of their private network namespace.
package network

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// remote is where the test names lead. NO_PROXY does not cover them, so
// clients go through the proxy as they would to the internet.
const remote = "127.0.0.2"

func TestMain(m *testing.M) { rig.Main(m) }

// publishNames changes /etc/hosts in the tests' private mount namespace.
var publishNames = sync.OnceValue(func() error {
	const hosts = "127.0.0.1 localhost\n" + remote + " example.com allowed.test denied.test a.wild.test direct.test\n"
	path := rig.Bin() + "/../hosts"
	if err := os.WriteFile(path, []byte(hosts), 0o644); err != nil {
		return err
	}
	return unix.Mount(path, "/etc/hosts", "", unix.MS_BIND, "")
})

func listen(tb testing.TB, address string) (l net.Listener, port int) {
	tb.Helper()
	rig.Must(tb, publishNames())
	l, err := net.Listen("tcp", address+":0")
	rig.Must(tb, err)
	tb.Cleanup(func() { l.Close() })
	return l, l.Addr().(*net.TCPAddr).Port
}

func serve(l net.Listener, handle func(net.Conn)) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

// site is a web server that counts its requests.
type site struct {
	*httptest.Server
	port int
	hits atomic.Int64
}

func newSite(tb testing.TB, address string, handle http.HandlerFunc) *site {
	s := &site{}
	s.Server = &httptest.Server{Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hits.Add(1)
		handle(w, r)
	})}}
	s.Listener, s.port = listen(tb, address)
	tb.Cleanup(s.Close)
	return s
}

func plainSite(tb testing.TB, address string, handle http.HandlerFunc) *site {
	s := newSite(tb, address, handle)
	s.Start()
	return s
}

// tlsSite serves example.com, and puts its authority in a file that the sandbox cannot read.
func tlsSite(w *rig.World, handle http.HandlerFunc) (s *site, caFile string) {
	s = newSite(w.TB, remote, handle)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	caFile = w.Outside + "/ca.pem"
	w.Write(caFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	return s, caFile
}

func hello(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "hello from", r.Host) }

// allow is the policy line for names at a port of the remote address.
func allow(port int, names ...string) string {
	line := fmt.Sprintf(`network.allow = ["%s:%d"`, remote, port)
	for _, name := range names {
		line += fmt.Sprintf(`, "%s:%d"`, name, port)
	}
	return line + "]\n"
}

// withPort makes $PORT, in a script, stand for port.
func withPort(port int, script string) string { return fmt.Sprintf("PORT=%d\n%s", port, script) }

func copyBothWays(a, b net.Conn) {
	go func() { _, _ = io.Copy(a, b); a.Close() }()
	_, _ = io.Copy(b, a)
	b.Close()
}
