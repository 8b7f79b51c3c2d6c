package model

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Provider is the scripted model as the agents find it with no settings: over TLS, under the
// providers' real names, with their logins. It answers for every other name too, and records the visit.
// Programs reach it as their HTTPS proxy, so that tests which run side by side each have their own.
type Provider struct {
	*Server
	Issuer
	// ProxyURL is for HTTPS_PROXY, and CA is the PEM certificate to trust.
	ProxyURL, CA string
	// Pages are more answers, by host and path, such as "example.com/a". Set them before the first request.
	Pages map[string]string

	proxy, sites *httptest.Server
	authority    *x509.Certificate
	key          *ecdsa.PrivateKey

	visitsMu sync.Mutex
	visits   []Visit
}

// Visit is one request to any host.
type Visit struct {
	// Line is like "GET example.com/path".
	Line   string
	Header http.Header
	Body   string
}

// StartProvider plays a script under the providers' names.
func StartProvider(script Script) *Provider {
	p := &Provider{Server: Start(script), Pages: map[string]string{}}
	p.webSockets = true
	p.key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	p.authority = &x509.Certificate{Subject: pkix.Name{CommonName: "scripted providers"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	der := p.sign(p.authority)
	p.authority, p.CA = must(x509.ParseCertificate(der)), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))

	p.sites = httptest.NewUnstartedServer(http.HandlerFunc(p.serveSite))
	p.sites.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.sites.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := &x509.Certificate{DNSNames: []string{hello.ServerName}, Subject: pkix.Name{CommonName: hello.ServerName}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
		return &tls.Certificate{Certificate: [][]byte{p.sign(leaf)}, PrivateKey: p.key}, nil
	}}
	p.sites.EnableHTTP2 = true
	p.sites.StartTLS()
	p.proxy = httptest.NewServer(http.HandlerFunc(p.tunnel))
	p.ProxyURL = p.proxy.URL
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p *Provider) sign(certificate *x509.Certificate) []byte {
	certificate.SerialNumber = big.NewInt(time.Now().UnixNano())
	certificate.NotBefore, certificate.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	return must(x509.CreateCertificate(rand.Reader, certificate, p.authority, &p.key.PublicKey, p.key))
}

// SitesAddress is where the TLS server listens, for a test that leads the names there without a proxy.
func (p *Provider) SitesAddress() string { return p.sites.Listener.Addr().String() }

// Close stops the servers.
func (p *Provider) Close() {
	p.sites.CloseClientConnections()
	p.sites.Close()
	p.proxy.Close()
	p.Server.Close()
}

// Visits returns the requests so far, in order.
func (p *Provider) Visits() []Visit {
	p.visitsMu.Lock()
	defer p.visitsMu.Unlock()
	return slices.Clone(p.visits)
}

func (p *Provider) tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		p.serveSite(w, r)
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	site, err := net.Dial("tcp", p.SitesAddress())
	if err != nil {
		return
	}
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(site, buffered)
		site.Close()
	}()
	_, _ = io.Copy(client, site)
}

func (p *Provider) serveSite(w http.ResponseWriter, r *http.Request) {
	host, _, _ := strings.Cut(r.Host, ":")
	place := host + r.URL.Path
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	p.visitsMu.Lock()
	p.visits = append(p.visits, Visit{Line: r.Method + " " + place, Header: r.Header.Clone(), Body: string(body)})
	p.visitsMu.Unlock()
	page, isPage := p.Pages[place]
	switch {
	case isPage && strings.HasPrefix(page, "{"):
		w.Header().Set("Content-Type", "application/json")
		fallthrough
	case isPage:
		fmt.Fprint(w, page)
	case place == "platform.claude.com/v1/oauth/token", place == "auth.openai.com/oauth/token":
		p.serveTokens(w, r)
	case place == "chatgpt.com/backend-api/wham/accounts/check":
		writeJSON(w, http.StatusOK, Args{"accounts": []Args{{"id": "me", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}}})
	case !strings.HasSuffix(place, "/messages") && !strings.HasSuffix(place, "/responses"), p.accepts(r.Header):
		p.ServeHTTP(w, r)
	default:
		writeJSON(w, http.StatusUnauthorized, Args{"type": "error", "error": Args{"type": "authentication_error", "message": "the token is not valid"}})
	}
}
