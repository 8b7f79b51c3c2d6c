package egress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const (
	companyPassword = "long@company-password"
	companyLogin    = "me:long%40company-password@"
)

// company greets in the same packet as its answer to CONNECT, and repeats the
// login on its pages, as real error pages do.
func company(w http.ResponseWriter, r *http.Request) {
	r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
	if _, password, _ := r.BasicAuth(); password != companyPassword {
		http.Error(w, r.Header.Get("Authorization"), http.StatusProxyAuthRequired)
		return
	}
	if r.Method != http.MethodConnect {
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("Authorization"), " ", companyPassword)
		return
	}
	conn, _, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\nvia company to %s\n", r.Host)
}

func behind(t *testing.T, proxyURL string, env ...string) *fixture {
	f := start(t, Config{
		Plan:    planFor(t, `network.allow = ["*", "127.0.0.1:81"]`+"\n"+`network.deny = ["denied.test"]`),
		HostEnv: append(env, "HTTPS_PROXY="+proxyURL, "http_proxy="+proxyURL, "NO_PROXY=.direct.test"),
	})
	f.leads("", tcpServer(t, echo))
	f.leads("proxy.test:3128", webServer(t, company))
	return f
}

func TestCompanyProxyComesAfterTheFilter(t *testing.T) {
	f := behind(t, companyLogin+"proxy.test:3128")
	f.resolves("outside.test")
	if got := readAll(t, f.tunnel("Outside.test:22").reader); got != "via company to outside.test:22\n" {
		t.Errorf("got %q", got)
	}
	if _, body := f.open().get("http://outside.test/a", ""); !strings.HasPrefix(body, "http://outside.test/a Basic ***") || strings.Contains(body, companyPassword) {
		t.Errorf("got %q", body)
	}
	f.tunnel("a.direct.test:443").echoes("NO_PROXY")
	f.tunnel("127.0.0.1:81").echoes("loopback")
	f.resolves("inside.test", publicAddress, "10.0.0.1")
	for _, authority := range []string{"denied.test:443", "inside.test:443", "10.0.0.1:443", "localhost:443", "a.localhost:443"} {
		if status, _ := f.open().connect(authority); status != http.StatusForbidden {
			t.Errorf("%s: %d", authority, status)
		}
	}
	f.saw("dialled", &f.dialed, "proxy.test:3128", "proxy.test:3128", publicAddress+":443", "127.0.0.1:81")
}

func TestCompanyProxyOverTLSAndSOCKS(t *testing.T) {
	server, ca := tlsServer(t, company)
	f := behind(t, "https://"+companyLogin+"example.com", "SSL_CERT_FILE="+ca)
	f.leads("example.com:443", server)
	if got := readAll(t, f.tunnel("outside.test:443").reader); got != "via company to outside.test:443\n" {
		t.Errorf("got %q", got)
	}

	socks := allowing(t, `network.allow = ["outside.test"]`)
	socks.leads("", tcpServer(t, echo))
	f = behind(t, "socks5h://socks.test")
	f.leads("socks.test:1080", socks.address)
	f.tunnel("outside.test:443").echoes("twice removed")
	socks.saw("looked up", &socks.looked, "outside.test")
}

func TestCompanyProxyTroubleIsExplainedWithoutTheLogin(t *testing.T) {
	for proxyURL, want := range map[string]string{
		"http://me:wrong-secret@proxy.test:3128": "wants a login",
		"http://me:wrong/secret@proxy.test:3128": "percent-encode",
		"ftp://me:wrong-secret@proxy.test":       "not an http, https or socks5 URL",
	} {
		f := behind(t, proxyURL)
		_, tunnel := f.open().connect("outside.test:443")
		_, plain := f.open().get("http://outside.test/", "")
		for _, body := range []string{tunnel, plain} {
			if !strings.Contains(body, want) || strings.Contains(body, "secret") || strings.Contains(body, "Basic") {
				t.Errorf("%s: %q", proxyURL, body)
			}
		}
	}
}
