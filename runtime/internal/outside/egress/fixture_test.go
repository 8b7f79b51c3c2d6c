package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

const (
	patience = time.Minute
	// Documentation addresses stand for the public. Nothing is ever sent to them.
	publicAddress = "203.0.113.7"
	ownAddress    = "203.0.113.200"
)

// fixture is a proxy on a made-up network: names resolve from a table, and
// every dial ends at a server of the test's own, on loopback.
type fixture struct {
	testing.TB
	*Proxy
	address string

	mu                     sync.Mutex
	names                  map[string][]string
	servers                map[string]string // by the address dialled; "" takes any other
	looked, dialed, denied []string
}

func planFor(tb testing.TB, toml string, hosts ...string) *policy.Plan {
	tb.Helper()
	document, err := policy.Parse("paddock.toml", []byte("version = 1\n"+toml))
	must(tb, err)
	resolved, err := policy.Resolve([]*policy.Document{policy.Default(), document}, policy.Options{})
	must(tb, err)
	plan, err := policy.Compile(resolved, policy.Facts{Project: "/home/u/project", Home: "/home/u", Hosts: hosts})
	must(tb, err)
	return plan
}

func allowing(tb testing.TB, toml string) *fixture { return start(tb, Config{Plan: planFor(tb, toml)}) }

func start(tb testing.TB, c Config, adjust ...func(*Proxy)) *fixture {
	tb.Helper()
	f := &fixture{TB: tb, names: map[string][]string{}, servers: map[string]string{}}
	answer := c.Refused
	c.Refused = func(ctx context.Context, r Refusal) bool {
		f.mu.Lock()
		f.denied = append(f.denied, "net "+r.Target)
		f.mu.Unlock()
		return answer != nil && answer(ctx, r)
	}
	var err error
	f.Proxy, err = New(c)
	must(tb, err)
	tb.Cleanup(f.Close)
	f.lookup, f.dial = f.fakeLookup, f.fakeDial
	f.ownAddresses = func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(ownAddress)}, nil }
	f.hostsFile = func() string { return "" }
	for _, change := range adjust {
		change(f.Proxy)
	}
	l := listen(tb)
	f.address = l.Addr().String()
	go f.Serve(l)
	return f
}

func (f *fixture) fakeLookup(_ context.Context, _, host string) (found []netip.Addr, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.looked = append(f.looked, host)
	answers, listed := f.names[host]
	if !listed {
		answers = []string{publicAddress}
	}
	for _, a := range answers {
		found = append(found, netip.MustParseAddr(a))
	}
	return found, nil
}

func (f *fixture) fakeDial(ctx context.Context, network, address string) (net.Conn, error) {
	f.mu.Lock()
	f.dialed = append(f.dialed, address)
	server, listed := f.servers[address]
	if !listed {
		server = f.servers[""]
	}
	f.mu.Unlock()
	switch server {
	case "":
		return nil, errors.New("nothing there")
	case "silence":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return new(net.Dialer).DialContext(ctx, network, server)
}

func (f *fixture) resolves(name string, addresses ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.names[name] = addresses
}

func (f *fixture) leads(address, server string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.servers[address] = server
}

// saw checks one of the fixture's records and empties it.
func (f *fixture) saw(what string, record *[]string, want ...string) {
	f.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(*record, want) {
		f.Errorf("%s %q, want %q", what, *record, want)
	}
	*record = nil
}

// session is one raw connection to the proxy.
type session struct {
	testing.TB
	net.Conn
	reader *bufio.Reader
}

func open(tb testing.TB, address string) *session {
	tb.Helper()
	conn, err := net.Dial("tcp", address)
	must(tb, err)
	tb.Cleanup(func() { conn.Close() })
	must(tb, conn.SetDeadline(time.Now().Add(patience)))
	return &session{tb, conn, bufio.NewReader(conn)}
}

func (s *session) send(format string, args ...any) {
	s.Helper()
	_, err := fmt.Fprintf(s.Conn, format, args...)
	must(s, err)
}

func (s *session) answer(method string) (status int, body string) {
	s.Helper()
	response, err := http.ReadResponse(s.reader, &http.Request{Method: method})
	must(s, err)
	if method == http.MethodConnect && response.StatusCode == http.StatusOK {
		return http.StatusOK, ""
	}
	defer response.Body.Close()
	return response.StatusCode, readAll(s, response.Body)
}

func (s *session) connect(authority string) (status int, body string) {
	s.Helper()
	s.send("CONNECT %s HTTP/1.1\r\nHost: ignored.test\r\n\r\n", authority)
	return s.answer(http.MethodConnect)
}

func (s *session) get(url, headers string) (status int, body string) {
	s.Helper()
	s.send("GET %s HTTP/1.1\r\nHost: ignored.test\r\n%s\r\n", url, headers)
	return s.answer(http.MethodGet)
}

func (s *session) echoes(text string) {
	s.Helper()
	s.send("%s\n", text)
	if got, err := s.reader.ReadString('\n'); got != text+"\n" {
		s.Fatalf("sent %q, got %q, %v", text, got, err)
	}
}

func (f *fixture) open() *session { return open(f.TB, f.address) }

func (f *fixture) tunnel(authority string) *session {
	f.Helper()
	s := f.open()
	if status, body := s.connect(authority); status != http.StatusOK {
		f.Fatalf("CONNECT %s: %d %s", authority, status, body)
	}
	return s
}

func listen(tb testing.TB) net.Listener {
	tb.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	tb.Cleanup(func() { l.Close() })
	return l
}

func tcpServer(tb testing.TB, serve func(net.Conn)) string {
	l := listen(tb)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return l.Addr().String()
}

// echo hides the connection's type, as io.Copy would hold a pipe for each.
func echo(conn net.Conn) { _, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) }

func webServer(tb testing.TB, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	tb.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// tlsServer has a certificate for example.com, and returns the file that vouches for it.
func tlsServer(tb testing.TB, handle http.HandlerFunc) (address, caFile string) {
	server := httptest.NewUnstartedServer(handle)
	server.Config.ErrorLog = silentLog()
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	tb.Cleanup(server.Close)
	caFile = filepath.Join(tb.TempDir(), "ca.pem")
	must(tb, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server.Listener.Addr().String(), caFile
}

func readAll(tb testing.TB, r io.Reader) string {
	tb.Helper()
	data, err := io.ReadAll(r)
	must(tb, err)
	return string(data)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (s *session) CloseWrite() error { return closeWrite(s.Conn) }
