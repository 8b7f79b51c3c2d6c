package egress

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock-sandbox/paddock/policy"
)

const realKey = "sk-ant-api03-the-real-test-key"

var testKey = policy.Key{Env: "KEY", Host: "example.com", Path: "/v1", BaseURLEnv: "BASE", Header: "X-Token"}

// keyed is a fixture with one key for https://example.com/v1.
type keyed struct {
	*fixture
	base, standIn string
}

func startKeyed(t *testing.T, toml string, handle http.HandlerFunc, env ...string) keyed {
	server, ca := tlsServer(t, handle)
	f := start(t, Config{
		Plan:    planFor(t, toml),
		HostEnv: append([]string{"KEY=" + realKey + "\n", "NODE_EXTRA_CA_CERTS=" + ca}, env...),
		Keys:    []policy.Key{testKey, {Env: "UNSET", Host: "unset.test"}},
	})
	f.leads("", server)
	inside := f.Env(nil, netip.MustParseAddrPort(f.address), "/bin/paddock")
	if all := strings.Join(inside, "\n"); strings.Contains(all, realKey) || strings.Contains(all, "UNSET") {
		t.Fatalf("inside: %s", all)
	}
	return keyed{f, strings.TrimPrefix(inside.Get("BASE"), "http://"+f.address), inside.Get("KEY")}
}

func (k keyed) bearer() string { return "Authorization: Bearer " + k.standIn + "\r\n" }

// judge says where it found the real key, without repeating it.
func judge(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Host, r.RequestURI)
	for name, values := range r.Header {
		if strings.Contains(values[0], realKey) {
			fmt.Fprint(w, " key in ", name)
		}
	}
	if _, password, _ := r.BasicAuth(); password == realKey {
		fmt.Fprint(w, " key as password")
	}
}

func TestKeyIsGivenOnlyForTheStandIn(t *testing.T) {
	k := startKeyed(t, "", judge)
	basic := &http.Request{Header: http.Header{}}
	basic.SetBasicAuth("me", k.standIn)
	for header, want := range map[string]string{
		"Authorization: Bearer " + k.standIn:                  "key in Authorization",
		"x-api-key: " + k.standIn:                             "key in X-Api-Key",
		"X-Token: " + k.standIn:                               "key in X-Token",
		"Authorization: " + basic.Header.Get("Authorization"): "key as password",
	} {
		if _, body := k.open().get(k.base+"/m?a=1", header+"\r\nUser-Agent: "+k.standIn+"\r\n"); body != "example.com/v1/m?a=1 "+want {
			t.Errorf("%s: %q", header, body)
		}
	}
	for _, header := range []string{"", "X-Api-Key: guess\r\n", "User-Agent: " + k.standIn + "\r\n"} {
		if status, _ := k.open().get(k.base, header); status != http.StatusForbidden {
			t.Errorf("%q: %d", header, status)
		}
		k.saw("denied", &k.denied, "net example.com:443")
	}
	if other := startKeyed(t, "", judge); other.standIn == k.standIn || !strings.HasPrefix(k.standIn, "sk-ant-api03-") {
		t.Errorf("stand-ins %q and %q", k.standIn, other.standIn)
	}
}

func TestKeyGoesToNoOtherHostOrPath(t *testing.T) {
	k := startKeyed(t, `network.allow = ["*"]`, judge)
	k.leads(publicAddress+":80", webServer(t, judge))
	for url, want := range map[string]string{
		"http://other.test" + k.base:   "other.test/key/BASE/v1",
		"http://example.com/v1":        "example.com/v1",
		"http://" + k.address + k.base: "example.com/v1 key in Authorization",
	} {
		if _, body := k.open().get(url, k.bearer()); body != want {
			t.Errorf("%s: %q", url, body)
		}
	}
	if _, body := k.open().get(k.base, "Authorization: Bearer login\r\n"); body != "example.com/v1" {
		t.Errorf("without the stand-in: %q", body)
	}
	for _, suffix := range []string{"0", "/../x", "/%2e%2e/x", "/%252e%252e/x", "/..%2fx", "/..;/x", "/..%5cx", "@other.test/"} {
		if status, body := k.open().get(k.base+suffix, k.bearer()); status != http.StatusForbidden {
			t.Errorf("%s: %d %s", suffix, status, body)
		}
	}
}

func TestKeyObeysDenyAndAddressRules(t *testing.T) {
	denied := startKeyed(t, `network.deny = ["example.com"]`, judge)
	rebound := startKeyed(t, "", judge)
	rebound.resolves("example.com", "10.0.0.1")
	for _, k := range []keyed{denied, rebound} {
		if status, _ := k.open().get(k.base, k.bearer()); status != http.StatusForbidden {
			t.Errorf("status %d", status)
		}
		k.saw("dialled", &k.dialed)
	}
}

func TestKeyNeedsVerifiedTLS(t *testing.T) {
	for _, change := range []string{"NODE_EXTRA_CA_CERTS=", "BASE=https://wrong-name.test"} {
		k := startKeyed(t, "", func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }, change)
		if status, body := k.open().get(k.base, k.bearer()); status != http.StatusBadGateway || !strings.Contains(body, "certificate") {
			t.Errorf("%s: %d %s", change, status, body)
		}
	}
}

func TestOwnBaseURLIsTheUpstream(t *testing.T) {
	k := startKeyed(t, "", judge, "BASE=http://localhost:8099/gateway/")
	k.leads("127.0.0.1:8099", webServer(t, judge))
	if _, body := k.open().get(k.base+"/m", k.bearer()); body != "localhost:8099/gateway/m key in Authorization" {
		t.Errorf("got %q", body)
	}
}

func TestKeyFollowsNoRedirect(t *testing.T) {
	k := startKeyed(t, `network.allow = ["*"]`, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
	})
	for to, want := range map[string]string{"https://other.test/v1": "https://other.test/v1", "https://example.com/v1/b": k.base + "/b"} {
		s := k.open()
		s.send("GET %s?to=%s HTTP/1.1\r\nHost: x\r\nConnection: close\r\n%s\r\n", k.base, to, k.bearer())
		if got := readAll(t, s.reader); !strings.Contains(got, "Location: "+want+"\r\n") {
			t.Errorf("to %s: %s", to, got)
		}
	}
	k.saw("looked up", &k.looked, "example.com")
}

func TestReflectedKeyIsBlanked(t *testing.T) {
	for name, reflect := range map[string]func(w http.ResponseWriter, key string){
		"body":   func(w http.ResponseWriter, key string) { fmt.Fprint(w, "bad key ", key) },
		"header": func(w http.ResponseWriter, key string) { w.Header().Set("X-Seen", key) },
		"early hints": func(w http.ResponseWriter, key string) {
			w.Header().Set("Link", key)
			w.WriteHeader(http.StatusEarlyHints)
		},
		"trailer": func(w http.ResponseWriter, key string) {
			w.(http.Flusher).Flush()
			w.Header().Set(http.TrailerPrefix+"X-Seen", key)
		},
		"gzip": func(w http.ResponseWriter, key string) {
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			fmt.Fprint(z, key)
			z.Close()
		},
	} {
		k := startKeyed(t, "", func(w http.ResponseWriter, r *http.Request) { reflect(w, r.Header.Get("Authorization")) })
		s := k.open()
		s.send("GET %s HTTP/1.1\r\nHost: x\r\nConnection: close\r\n%s\r\n", k.base, k.bearer())
		if got := readAll(t, s.reader); strings.Contains(got, realKey) || !strings.Contains(got, "Bearer "+strings.Repeat("*", len(realKey))) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func FuzzRedactionIgnoresHowBytesArrive(f *testing.F) {
	f.Add([]byte("sk-sk-ant"), []byte(realKey[:9]))
	f.Fuzz(func(t *testing.T, before, after []byte) {
		whole := bytes.Join([][]byte{before, after}, []byte(realKey))
		body := &redactingBody{ReadCloser: io.NopCloser(iotest.OneByteReader(bytes.NewReader(whole))), secrets: redactor{}.with(realKey)}
		if got, want := readAll(t, body), strings.ReplaceAll(string(whole), realKey, strings.Repeat("*", len(realKey))); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestHoldingBackTellsNothingAboutTheKey(t *testing.T) {
	secrets := redactor{}.with(realKey)
	for n := range len(realKey) - 1 {
		right, wrong := secrets.unsettled([]byte(" "+realKey[:n+1])), secrets.unsettled([]byte(" "+realKey[:n]+"Z"))
		if right != wrong {
			t.Fatalf("letter %d: a right guess holds %d bytes back, a wrong one %d", n, right, wrong)
		}
	}
}

func TestEventsAreNotHeldBack(t *testing.T) {
	received := make(chan struct{})
	k := startKeyed(t, "", func(w http.ResponseWriter, r *http.Request) {
		for range 3 {
			fmt.Fprint(w, "data: sk-ant\n\n")
			w.(http.Flusher).Flush()
			select {
			case <-received:
			case <-r.Context().Done():
			}
		}
	})
	s := k.open()
	s.send("GET %s HTTP/1.1\r\nHost: x\r\n%s\r\n", k.base, k.bearer())
	response, err := http.ReadResponse(s.reader, nil)
	must(t, err)
	defer response.Body.Close()
	for range 3 {
		_, err := io.ReadFull(response.Body, make([]byte, len("data: sk-ant\n\n")))
		must(t, err)
		received <- struct{}{}
	}
}

func webSocketEcho(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+realKey {
		return
	}
	conn, _, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	echo(conn)
}

func TestWebSocketUpgradeCarriesTheKey(t *testing.T) {
	k := startKeyed(t, "", webSocketEcho)
	s := k.open()
	if status, body := s.get(k.base, k.bearer()+"Connection: Upgrade\r\nUpgrade: websocket\r\n"); status != http.StatusSwitchingProtocols {
		t.Fatalf("%d %s", status, body)
	}
	s.echoes("frame")
}

func TestSharedNetworkNeedsTheProxyOnlyForKeys(t *testing.T) {
	const shared = "network.shared = true"
	k := startKeyed(t, shared, judge)
	if _, body := k.open().get(k.base, k.bearer()); !strings.Contains(body, "key in") {
		t.Errorf("got %q", body)
	}
	k.resolves("intranet.test", "10.0.0.1")
	k.leads("10.0.0.1:443", tcpServer(t, echo))
	k.tunnel("intranet.test:443").echoes("unfiltered")
	if plain := allowing(t, shared); plain.Needed() || !k.Needed() || plain.Env(nil, netip.AddrPort{}, "") != nil {
		t.Error("only keys need the proxy")
	}
}

func TestScrubReplacesCopiesOfTheKey(t *testing.T) {
	k := startKeyed(t, "", judge)
	if got := k.Scrub([]string{"COPY=Bearer " + realKey}); got[0] != "COPY=Bearer "+k.standIn {
		t.Errorf("got %q", got)
	}
}

func TestBadKeySettingsAreRefusedWithoutShowingThem(t *testing.T) {
	for setting, want := range map[string]string{
		"BASE=ftp://" + realKey:       "BASE is not an http or https URL",
		"BASE=example.com":            "BASE is not an http or https URL",
		"KEY=" + realKey + "\r\nX: y": "control character",
		"OTHER=x":                     "would lead to both",
	} {
		keys := []policy.Key{testKey, {Env: "OTHER", Host: "other.test", BaseURLEnv: "BASE"}}
		_, err := New(Config{Plan: planFor(t, ""), HostEnv: []string{"KEY=" + realKey, setting}, Keys: keys})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), realKey) {
			t.Errorf("%q: %v", setting, err)
		}
	}
}

func TestBundleHoldsCertificatesOnly(t *testing.T) {
	_, ca := tlsServer(t, judge)
	certificate, err := os.ReadFile(ca)
	must(t, err)
	const private = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
	c := Config{Plan: planFor(t, fmt.Sprintf("network.ca = %q", ca)), RunHost: t.TempDir(), RunInside: "/run/x"}

	must(t, os.WriteFile(ca, []byte("\ufeff"+strings.ReplaceAll(string(certificate)+private, "\n", "\r\n")), 0o600))
	inside := start(t, c).Env(nil, netip.AddrPort{}, "")
	bundle, err := os.ReadFile(filepath.Join(c.RunHost, bundleName))
	must(t, err)
	if !bytes.HasPrefix(bundle, certificate) || bytes.Contains(bundle, []byte("PRIVATE")) || inside.Get("SSL_CERT_FILE") != "/run/x/ca.pem" {
		t.Errorf("bundle %.2000s for %q", bundle, inside)
	}

	must(t, os.WriteFile(ca, []byte(private), 0o600))
	if _, err := New(c); err == nil || !strings.Contains(err.Error(), "no certificate") {
		t.Errorf("a file without a certificate: %v", err)
	}
}
