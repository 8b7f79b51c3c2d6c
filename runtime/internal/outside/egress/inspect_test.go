package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// startInspecting leads every name to one TLS server, whose certificate is for example.com.
func startInspecting(t *testing.T, c Config, handle http.HandlerFunc) *fixture {
	server, ca := tlsServer(t, handle)
	c.HostEnv = append(c.HostEnv, "SSL_CERT_FILE="+ca)
	f := start(t, c)
	f.leads("", server)
	return f
}

// sandboxTLS trusts the run's authority alone.
func (f *fixture) sandboxTLS(name string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(f.authority.certificate)
	return &tls.Config{RootCAs: roots, ServerName: name}
}

func (f *fixture) secure(name string) *session {
	s := f.tunnel(name + ":443")
	conn := tls.Client(s.Conn, f.sandboxTLS(name))
	return &session{f.TB, conn, bufio.NewReader(conn)}
}

func (f *fixture) http2() *http.Client {
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: f.address}), TLSClientConfig: f.sandboxTLS(""), ForceAttemptHTTP2: true}
	f.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience}
}

// ask sends a request line, and headers and a body.
func (s *session) ask(line, headers, body string) (status int, answer string) {
	s.Helper()
	if !strings.Contains(headers, "Host:") || strings.Contains(headers, "-Host:") {
		headers += "Host: example.com\r\n"
	}
	s.send("%s HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n%s", line, headers, len(body), body)
	return s.answer(http.MethodGet)
}

func multipartForm(name, value string) (header, body string) {
	var b bytes.Buffer
	form := multipart.NewWriter(&b)
	_ = form.WriteField("file", strings.Repeat("x", 2*formInMemory))
	_ = form.WriteField(name, value)
	form.Close()
	return "Content-Type: " + form.FormDataContentType() + "\r\n", b.String()
}

func TestNothingGetsRoundARequestRule(t *testing.T) {
	const form, json = "Content-Type: application/x-www-form-urlencoded\r\n", "Content-Type: application/json\r\n"
	parts, deleting := multipartForm("_method", "DELETE")
	for _, rules := range []string{
		`network.allow = ["POST example.com/open/**"]`,
		`network = {allow = ["example.com"], deny = ["DELETE example.com/**", "* example.com/admin/**"]}`,
	} {
		var hits atomic.Int64
		f := startInspecting(t, Config{Plan: planFor(t, rules)}, func(w http.ResponseWriter, r *http.Request) {
			hits.Add(1)
			n, _ := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, r.Method, " ", r.Host, r.RequestURI, " ", n, r.Header.Get("X-Forwarded-Host"), r.Header.Get("X-Host"), r.Header.Get("Upgrade"))
		})
		for _, c := range [][4]string{
			{"DELETE /open/x", "", "", "DELETE example.com/open/x"},
			{"delete /open/x?secret=1", "", "", "DELETE example.com/open/x"},
			{"POST /admin/x", "", "", "POST example.com/admin/x"},
			{"POST /open/../admin", "", "", "POST example.com/open/../admin"},
			{"POST /open/%2e%2e/admin", "", "", "POST example.com/open/%2e%2e/admin"},
			{"POST /open/x", "Host: other.test\r\n", "", "example.com:443"},
			{"POST https://other.test/open/x", "", "", "example.com:443"},
			{"POST /open/x", "X-HTTP-Method-Override: delete\r\n", "", "DELETE example.com/open/x"},
			{"POST /open/x", "X_Method_Override: POST, DELETE\r\n", "", "DELETE example.com/open/x"},
			{"POST /open/x", "X-Original-URL: /admin/x\r\n", "", "POST example.com/admin/x"},
			{"POST /open/x?a=1&%5Fmethod=DELETE", "", "", "DELETE example.com/open/x"},
			{"POST /open/x", form, "a=" + strings.Repeat("x", 2*formInMemory) + "&+.method=%44ELETE", "DELETE example.com/open/x"},
			{"POST /open/x", "", "_method=DELETE", "DELETE example.com/open/x"},
			{"POST /open/x", json, `{"\u005fmethod": "DELETE"}`, "DELETE example.com/open/x"},
			{"POST /open/x", parts, deleting, "DELETE example.com/open/x"},
		} {
			if status, body := f.secure("example.com").ask(c[0], c[1], c[2]); status != http.StatusForbidden || !strings.Contains(body, "refused "+c[3]) {
				t.Errorf("%s %q: %d %s", c[0], c[1], status, body)
			}
			f.saw("denied", &f.denied, "net "+c[3])
		}
		if status, _ := f.secure("example.com").ask("POST /open/x", form+"Content-Encoding: gzip\r\n", "?"); status != http.StatusBadRequest || hits.Load() != 0 {
			t.Errorf("a compressed form: %d; the server saw %d requests", status, hits.Load())
		}
		s := f.secure("example.com")
		upload, harmless := multipartForm("method", "DELETE")
		for _, c := range [][2]string{
			{"X-Forwarded-Host: other.test\r\nX-Host: other.test\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n", ""},
			{form, "method=DELETE&_method=post"}, {json, `{"a": {"_method": "DELETE"}}`}, {upload, harmless},
		} {
			if _, body := s.ask("POST /open/a%2Fb?q=1", c[0], c[1]); body != fmt.Sprint("POST example.com/open/a%2Fb?q=1 ", len(c[1])) {
				t.Errorf("%q: %s", c[0], body)
			}
		}
	}
}

func TestRequestRulesHoldWithoutTLS(t *testing.T) {
	f := allowing(t, `network.allow = ["GET example.com/open"]`)
	f.leads("", webServer(t, judge))
	for path, want := range map[string]int{"/open": http.StatusOK, "/closed": http.StatusForbidden} {
		proxied, _ := f.open().get("http://example.com"+path, "")
		if tunnelled, _ := f.tunnel("example.com:80").ask("GET "+path, "", ""); proxied != want || tunnelled != want {
			t.Errorf("%s: %d as a proxy's request, %d in a tunnel", path, proxied, tunnelled)
		}
	}
}

func TestOnlyHTTPAndRealSSHPassAnInspectedPort(t *testing.T) {
	f := allowing(t, `network = {allow = ["example.com:*"], deny = ["DELETE example.com/**"]}`)
	f.leads(publicAddress+":22", tcpServer(t, func(conn net.Conn) { fmt.Fprint(conn, "SSH-"); echo(conn) }))
	f.leads("", tcpServer(t, func(conn net.Conn) { fmt.Fprint(conn, "HTTP/1.1 408\n"); echo(conn) }))
	s := f.tunnel("example.com:22")
	s.send("SSH-2.0\n")
	if got, _ := s.reader.ReadString('\n'); got != "SSH-SSH-2.0\n" {
		t.Errorf("ssh got %q", got)
	}
	for _, start := range []string{"SSH-2.0 / HTTP/1.1\r\n\r\n", "\r\nDELETE / HTTP/1.0\r\n\r\n"} {
		s = f.tunnel("example.com:8080")
		s.send("%s", start)
		if got, _ := io.ReadAll(s.reader); len(got) > 0 {
			t.Errorf("%q got %q", start, got)
		}
		f.saw("denied", &f.denied, "net example.com:8080")
	}
}

func TestOtherHostsStayOpaque(t *testing.T) {
	if allowing(t, `network.allow = ["example.com"]`).authority != nil {
		t.Error("an authority was made for nothing")
	}
	f := allowing(t, `network.allow = ["GET example.com/x", "other.test"]`)
	f.leads("", tcpServer(t, echo))
	f.tunnel("other.test:443").echoes("\x16 no TLS at all")
	if err := f.SetPlan(planFor(t, `network.allow = ["GET other.test/x"]`)); err == nil || !strings.Contains(err.Error(), "needs a new run") {
		t.Errorf("a rule for a host that the authority lacks: %v", err)
	}
	must(t, f.SetPlan(planFor(t, `network.allow = ["PUT example.com/y"]`)))
}

func TestAuthorityVouchesForItsHostsAlone(t *testing.T) {
	for hosts, answers := range map[string]string{
		"a.test *.wild.test": "+a.test +x.y.wild.test -b.test -nota.test -203.0.113.7 -2001:db8::1 -localhost",
		"10.0.0.1":           "+10.0.0.1 -10.0.0.2 -a.test",
		"localhost":          "+localhost +127.0.0.1 -a.test",
		"*":                  "+a.test +10.0.0.1",
	} {
		a, err := newAuthority(strings.Fields(hosts))
		must(t, err)
		roots := x509.NewCertPool()
		roots.AddCert(a.certificate)
		for answer := range strings.FieldsSeq(answers) {
			issued, err := a.certificateFor(answer[1:])
			must(t, err)
			leaf, err := x509.ParseCertificate(issued.Certificate[0])
			must(t, err)
			_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: answer[1:]})
			if want := answer[0] == '+'; (err == nil) != want || a.covers(answer[1:]) != want {
				t.Errorf("%s: %s: %v", hosts, answer, err)
			}
		}
	}
}

func TestKeyWorksAtTheRealAddress(t *testing.T) {
	k := startKeyed(t, "", judge)
	if _, body := k.secure("example.com").ask("GET /v1/m", k.bearer(), ""); body != "example.com/v1/m key in Authorization" {
		t.Errorf("got %q", body)
	}
	for _, c := range [][2]string{{"/v1/m", ""}, {"/v2", k.bearer()}, {"/v1/../v2", k.bearer()}, {"/v1", k.bearer() + "X-Rewrite-URL: /v2\r\n"}} {
		if status, body := k.secure("example.com").ask("GET "+c[0], c[1], ""); status != http.StatusForbidden || !strings.Contains(body, "holds $KEY") {
			t.Errorf("%q: %d %s", c, status, body)
		}
	}

	k = startKeyed(t, `network.allow = ["GET example.com/v1/open"]`, judge)
	for path, want := range map[string]int{"/open": http.StatusOK, "/closed": http.StatusForbidden} {
		routed, _ := k.open().get(k.base+path, k.bearer())
		if direct, _ := k.secure("example.com").ask("GET /v1"+path, k.bearer(), ""); direct != want || routed != want {
			t.Errorf("with request rules, %s: %d at the real address, %d by the base URL", path, direct, routed)
		}
	}

	k = startKeyed(t, "", func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }, "NODE_EXTRA_CA_CERTS=")
	if status, body := k.secure("example.com").ask("GET /v1", k.bearer(), ""); status != http.StatusBadGateway || !strings.Contains(body, "certificate") {
		t.Errorf("an unverified server: %d %s", status, body)
	}
}

func TestCredentialIsRenewedAndItsEndpointIntercepted(t *testing.T) {
	var calls atomic.Int64
	f := startInspecting(t, Config{
		Plan: planFor(t, `network.allow = ["example.com"]`),
		Credentials: []Credential{{Name: "the login", URL: "https://example.com", StandIn: "stand-in", Secret: func(ctx context.Context, upstream http.RoundTripper) (string, error) {
			if calls.Add(1) == 3 {
				return "", errors.New("it has expired")
			}
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://example.com/token", nil)
			response, err := upstream.RoundTrip(request)
			if err != nil {
				return "", err
			}
			defer response.Body.Close()
			token, err := io.ReadAll(response.Body)
			return fmt.Sprint(string(token), calls.Load()), err
		}}},
		Intercepts: []Intercept{{URL: "https://example.com/token", RoundTrip: func(*http.Request, http.RoundTripper) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("stand-in")), ContentLength: -1}, nil
		}}},
	}, func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "" {
			fmt.Fprint(w, given[len(given)-1:], " ", given)
			return
		}
		fmt.Fprint(w, "real-token-")
	})
	s := f.secure("example.com")
	for _, path := range []string{"/token", "/x/../%54oken/", "//token;x"} {
		if _, body := s.ask("POST "+path, "", ""); body != "stand-in" {
			t.Errorf("%s: %q", path, body)
		}
	}
	for _, want := range []string{"1 Bearer ************", "2 Bearer ************", "paddock: the login: it has expired\n"} {
		if _, body := s.ask("GET /m", "Authorization: Bearer stand-in\r\n", ""); body != want {
			t.Errorf("got %q, want %q", body, want)
		}
	}
}

func TestDownloadCredentialGoesWithDownloadsAlone(t *testing.T) {
	credentials := []Credential{{URL: "https://example.com/npm/", Secret: Fixed("Bearer " + realKey)}}
	f := startInspecting(t, Config{Plan: planFor(t, `network.allow = ["example.com"]`), Credentials: credentials}, judge)
	for _, c := range [][3]string{{"GET /npm/a", "", " key in Authorization"}, {"PUT /npm/a"}, {"GET /other"}, {"GET /npm/a", "X-HTTP-Method: PUT\r\n"}} {
		if _, body := f.secure("example.com").ask(c[0], c[1], ""); body != "example.com"+c[0][4:]+c[2] {
			t.Errorf("%q: %s", c, body)
		}
	}
	f = startInspecting(t, Config{Plan: planFor(t, ""), Credentials: credentials}, judge)
	if status, _ := f.open().connect("example.com:443"); status != http.StatusForbidden {
		t.Errorf("it opened its host: %d", status)
	}
}

func TestHTTP2StreamsBothWays(t *testing.T) {
	k := startKeyed(t, `network.deny = ["DELETE example.com/**"]`, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Trailer", "Grpc-Status")
		w.Header().Set("Seen", fmt.Sprint(r.Proto, r.Header.Get("Authorization") == "Bearer "+realKey))
		for message := make([]byte, 7); ; {
			w.(http.Flusher).Flush()
			if _, err := io.ReadFull(r.Body, message); err != nil {
				break
			}
			_, _ = w.Write(message)
		}
		w.Header().Set("Grpc-Status", "0")
	})
	body, send := io.Pipe()
	request, err := http.NewRequest(http.MethodPost, "https://example.com/v1/chat", body)
	must(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + k.standIn}, "Content-Type": {"application/grpc"}}
	response, err := k.http2().Do(request)
	must(t, err)
	defer response.Body.Close()
	for range 3 {
		message, got := "\x00\x00\x00\x00\x02sk", make([]byte, 7)
		fmt.Fprint(send, message)
		if _, err := io.ReadFull(response.Body, got); string(got) != message {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	send.Close()
	if got := fmt.Sprint(readAll(t, response.Body), response.Proto, response.Header["Seen"], response.Trailer); got != "HTTP/2.0[HTTP/2.0true] map[Grpc-Status:[0]]" {
		t.Errorf("got %s", got)
	}
}

func TestWebSocketAtTheRealAddress(t *testing.T) {
	k := startKeyed(t, "", webSocketEcho)
	s := k.secure("example.com")
	if status, body := s.ask("GET /v1", k.bearer()+"Connection: Upgrade\r\nUpgrade: websocket\r\n", ""); status != http.StatusSwitchingProtocols {
		t.Fatalf("%d %s", status, body)
	}
	s.echoes("frame")
}

func TestANameFromTheHostsFileKeepsItsRules(t *testing.T) {
	l := listen(t)
	at := netip.MustParseAddrPort(l.Addr().String())
	f := startInspecting(t, Config{Plan: planFor(t, fmt.Sprintf(`network.allow = ["%s", "GET example.com:%d/open"]`, at, at.Port()))}, judge)
	if f.Screens(at) {
		t.Error("an address without names is screened")
	}
	f.hostsFile = func() string { return "127.0.0.1\tlocalhost Example.com # other.test\r\n" }
	f.resolves("example.com", "127.0.0.1")
	go f.ServeLoopback(l)
	for path, want := range map[string]int{"/open": http.StatusOK, "/closed": http.StatusForbidden} {
		conn := tls.Client(open(t, at.String()).Conn, f.sandboxTLS("example.com"))
		if status, _ := (&session{t, conn, bufio.NewReader(conn)}).ask("GET "+path, "", ""); status != want || !f.Screens(at) {
			t.Errorf("%s: %d", path, status)
		}
	}
	if status, _ := open(t, at.String()).ask("GET /closed", "", ""); status != http.StatusForbidden {
		t.Errorf("without TLS: %d", status)
	}
}

func FuzzFormFields(f *testing.F) {
	f.Add("a=1&_method=DELETE", "\r\n--b\r\nContent-Disposition: form-data; name=x\r\n\r\n1\r\n--b--")
	f.Fuzz(func(t *testing.T, form, other string) {
		asked := readIntents(&http.Request{Method: http.MethodPost, Header: http.Header{"X-Rewrite-Url": {other}}}, &url.URL{RawQuery: form})
		values, _ := url.ParseQuery(form)
		if slices.Contains(values["_method"], "DELETE") && !slices.Contains(asked.methods, "DELETE") {
			t.Errorf("%q gives %q", form, asked.methods)
		}
		_ = scanParts("multipart/form-data; boundary=b", strings.NewReader(other), func(string, string) {})
		must(t, scanJSON(strings.NewReader(other), func(string, string) {}))
	})
}

func FuzzNamesOfAnAddress(f *testing.F) {
	f.Add("127.0.0.2 a.test B.test. #c\n", []byte("GET / HTTP/1.1\r\nHost: A.test:1\r\n\r\n"))
	f.Add("", []byte("\x16\x03\x01\x00\x05\x01\x00\x00\x01\x00"))
	f.Fuzz(func(t *testing.T, file string, first []byte) {
		for _, name := range append(hostsOf(file, netip.MustParseAddr("127.0.0.2")), readNamedHost(bufio.NewReader(bytes.NewReader(first)))) {
			if again, ok := canonicalHost(name); name != "" && (!ok || again != name) {
				t.Errorf("%q is not a host in its one spelling", name)
			}
		}
	})
}
