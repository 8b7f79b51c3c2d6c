package egress

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/proxy"
)

const allowExample = `network.allow = ["example.com"]`

func TestPlainHTTPIsCheckedOnEveryRequest(t *testing.T) {
	f := allowing(t, allowExample)
	f.leads("", webServer(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, r.RequestURI, r.Header)
	}))
	s := f.open()
	for _, step := range []struct {
		url, body string
		status    int
	}{
		{"http://Example.com./a%2Fb?x=1;y", "example.com/a%2Fb?x=1;ymap[]", http.StatusOK},
		{"http://other.test/", "other.test:80", http.StatusForbidden},
		{"http://example.com@other.test/", "other.test:80", http.StatusForbidden},
		{"ftp://example.com/", "only http", http.StatusBadRequest},
		{"/", "no key", http.StatusNotFound},
		{"http://example.com/again", "example.com/again", http.StatusOK},
	} {
		if status, body := s.get(step.url, "Proxy-Authorization: Basic eDp5\r\n"); status != step.status || !strings.Contains(body, step.body) {
			t.Errorf("GET %s: %d %q", step.url, status, body)
		}
	}
	f.saw("denied", &f.denied, "net other.test:80", "net other.test:80")
}

func TestTunnelKeepsEarlyBytesAndHalfClose(t *testing.T) {
	f := allowing(t, allowExample)
	f.leads("", tcpServer(t, func(c net.Conn) {
		question, _ := io.ReadAll(c)
		fmt.Fprintf(c, "got %s", question)
	}))
	s := f.open()
	s.send("CONNECT example.com:443 HTTP/1.1\r\n\r\nearly")
	must(t, s.CloseWrite())
	s.answer(http.MethodConnect)
	if got := readAll(t, s.reader); got != "got early" {
		t.Errorf("got %q", got)
	}
}

func TestBulkArrivesIntactAcrossPauses(t *testing.T) {
	f := allowing(t, allowExample)
	f.leads("", tcpServer(t, echo))
	s := f.tunnel("example.com:443")
	data := make([]byte, 24<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	go func() {
		_, _ = s.Write(data)
		_ = s.CloseWrite()
	}()
	time.Sleep(2 * spliceTurn) // so that a turn ends while its write is blocked
	if got := readAll(t, s.reader); sha256.Sum256([]byte(got)) != sha256.Sum256(data) {
		t.Errorf("sent %d bytes, got %d different ones", len(data), len(got))
	}
}

func TestSOCKS(t *testing.T) {
	f := allowing(t, `network.allow = ["example.com", "203.0.113.7", "[2001:db8::1]:443"]`)
	f.leads("", tcpServer(t, echo))
	dialer, err := proxy.SOCKS5("tcp", f.address, nil, nil)
	must(t, err)
	for _, authority := range []string{"example.com:443", "203.0.113.7:443", "[2001:db8::1]:443"} {
		conn, err := dialer.Dial("tcp", authority)
		must(t, err)
		fmt.Fprint(conn, "ping")
		must(t, closeWrite(conn))
		if got := readAll(t, conn); got != "ping" {
			t.Errorf("%s: got %q", authority, got)
		}
		conn.Close()
	}
	if _, err := dialer.Dial("tcp", "other.test:443"); err == nil || !strings.Contains(err.Error(), "not allowed") {
		t.Errorf("other.test: %v", err)
	}
	f.saw("denied", &f.denied, "net other.test:443")
	for name, c := range map[string][2]string{
		"login only":    {"\x05\x01\x02", "\x05\xff"},
		"bind":          {"\x05\x01\x00\x05\x02\x00\x03\x0bexample.com\x01\xbb", "\x05\x00\x05\x07"},
		"udp":           {"\x05\x01\x00\x05\x03\x00\x01\x00\x00\x00\x00\x00\x00", "\x05\x00\x05\x07"},
		"name with NUL": {"\x05\x01\x00\x05\x01\x00\x03\x0dx\x00example.com\x01\xbb", "\x05\x00\x05\x08"},
	} {
		s := f.open()
		s.send("%s", c[0])
		if got := readAll(t, s.reader); !strings.HasPrefix(got, c[1]) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func FuzzSOCKSRequest(f *testing.F) {
	f.Add([]byte("\x05\x01\x00\x05\x01\x00\x03\x0bexample.com\x01\xbb"))
	f.Add([]byte("\x05\x02\x02\x00\x05\x01\x00\x01\x7f\x00\x00\x01\x00\x50"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		got, err := readSOCKSRequest(r, io.Discard)
		if err != nil {
			return
		}
		used := data[:len(data)-r.Len()]
		if port := used[len(used)-2:]; uint16(port[0])<<8|uint16(port[1]) != got.port {
			t.Fatalf("read past the request %v: %q", got, used)
		}
	})
}

func TestConnectCarriesStdioAndExplainsARefusal(t *testing.T) {
	f := allowing(t, `network.allow = ["example.com:22"]`)
	f.leads("", tcpServer(t, func(c net.Conn) {
		fmt.Fprint(c, "greeting ")
		echo(c)
	}))
	var out strings.Builder
	must(t, connectStreams(t.Context(), f.address, "example.com", "22", strings.NewReader("reply"), &out))
	if out.String() != "greeting reply" {
		t.Errorf("got %q", out.String())
	}
	if err := connectStreams(t.Context(), f.address, "other.test", "22", nil, nil); err == nil || !strings.Contains(err.Error(), "network.allow") {
		t.Errorf("other.test: %v", err)
	}
}

func TestAThousandConnectionsHoldBesideStalledOnes(t *testing.T) {
	f := allowing(t, `network.allow = ["example.com", "silent.test:444"]`)
	f.leads("", tcpServer(t, echo))
	f.leads(publicAddress+":444", "silence")
	for _, stall := range []string{"", "\x05", "GET http://example.com/ HTT", "\x16\x03\x01 not a proxy request\n", "CONNECT silent.test:444 HTTP/1.1\r\n\r\n"} {
		f.open().send("%s", stall)
	}
	var sessions []*session
	for range 1000 {
		sessions = append(sessions, f.tunnel("example.com:443"))
	}
	for i, s := range sessions {
		s.echoes(fmt.Sprint(i))
	}
}

func TestConnectionsOverTheLimitWaitTheirTurn(t *testing.T) {
	f := start(t, Config{Plan: planFor(t, allowExample)}, func(p *Proxy) { p.bounds.connections = 1 })
	f.leads("", tcpServer(t, echo))
	first, second := f.tunnel("example.com:443"), f.open()
	second.send("CONNECT example.com:443 HTTP/1.1\r\n\r\n")
	must(t, second.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := second.reader.Peek(1); !os.IsTimeout(err) {
		t.Fatalf("served over the limit: %v", err)
	}
	first.Close()
	must(t, second.SetReadDeadline(time.Now().Add(patience)))
	second.answer(http.MethodConnect)
	second.echoes("my turn")
}

func TestOversizedHeadersAreRefused(t *testing.T) {
	s := allowing(t, allowExample).open()
	if status, _ := s.get("http://example.com/", "X: "+strings.Repeat("a", 80<<10)+"\r\n"); status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("status %d", status)
	}
}

func (s *session) ends() {
	s.Helper()
	if _, err := io.Copy(io.Discard, s.reader); os.IsTimeout(err) {
		s.Fatal("the connection stayed open")
	}
}

func TestSilentConnectionsAreClosed(t *testing.T) {
	f := start(t, Config{Plan: planFor(t, allowExample)}, func(p *Proxy) { p.bounds.handshake = 50 * time.Millisecond })
	for _, stall := range []string{"", "\x05\x01", "GET http://example.com/ HTTP/1.1\r\n"} {
		s := f.open()
		s.send("%s", stall)
		s.ends()
	}

	f = start(t, Config{Plan: planFor(t, allowExample)}, func(p *Proxy) { p.bounds.idle = time.Second })
	f.leads("", tcpServer(t, echo))
	busy, idle := f.tunnel("example.com:443"), f.tunnel("example.com:443")
	for range 30 {
		busy.echoes("still here")
		time.Sleep(50 * time.Millisecond)
	}
	idle.ends()
}

func TestCloseEndsTunnelsAndRelays(t *testing.T) {
	f := allowing(t, allowExample)
	ended := make(chan struct{}, 2)
	server := tcpServer(t, func(c net.Conn) {
		echo(c)
		ended <- struct{}{}
	})
	f.leads("", server)
	l := listen(t)
	go f.Relay(l, func(context.Context) (net.Conn, error) { return net.Dial("tcp", server) })
	sessions := []*session{f.tunnel("example.com:443"), open(t, l.Addr().String())}
	for _, s := range sessions {
		s.echoes("open")
	}
	f.Close()
	for _, s := range sessions {
		s.ends()
		<-ended
	}
}

func TestOwnUserIsServedOnTheHostsLoopback(t *testing.T) {
	f := start(t, Config{Plan: planFor(t, allowExample), HostLoopback: true})
	f.leads("", tcpServer(t, echo))
	f.tunnel("example.com:443").echoes("mine")
}

func TestClosedSocketHasNoOwner(t *testing.T) {
	l := listen(t)
	s := open(t, l.Addr().String())
	conn, err := l.Accept()
	must(t, err)
	defer conn.Close()
	if !fromOwnUser(conn) {
		t.Fatal("an open socket did not pass as this user's")
	}
	s.Close()
	if fromOwnUser(conn) {
		t.Error("a closed socket passed as this user's")
	}
}
