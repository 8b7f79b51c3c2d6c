package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

func (p *Proxy) serveHTTP(w http.ResponseWriter, r *http.Request) {
	self, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	switch {
	case r.Method == http.MethodConnect:
		p.serveConnect(w, r)
	case r.Method == http.MethodTrace:
		answer(w, http.StatusMethodNotAllowed, "TRACE is not forwarded, because it echoes credentials")
	// A client that ignores NO_PROXY asks the proxy for the proxy's own address.
	case r.URL.Host == "" || r.URL.Host == self.String():
		p.serveKey(w, r)
	default:
		p.servePlain(w, r)
	}
}

func (p *Proxy) serveConnect(w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	c := conn.(*client)
	defer c.Close()
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	c.unread = slices.Clone(early)

	var peer net.Conn
	t, err := parseAuthority(r.URL.Host)
	if err == nil {
		peer, err = p.connect(c.ctx, t)
	}
	if err != nil {
		// Most clients drop the body of a failed CONNECT, but many show its status line.
		text := "paddock: " + printable.Text(err.Error())
		fmt.Fprintf(c, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
			statusOf(err), asciiLine(text), len(text)+1, text)
		return
	}
	_, _ = io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n")
	c.join(peer)
}

func asciiLine(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
}

// servePlain forwards one request. net/http has already replaced the Host
// header with the URL's host, which is the one checked here.
func (p *Proxy) servePlain(w http.ResponseWriter, r *http.Request) {
	if r.URL.Scheme != "http" && r.URL.Scheme != "https" {
		answer(w, http.StatusBadRequest, "only http and https URLs are forwarded; use CONNECT or SOCKS5")
		return
	}
	t, err := parseTarget(r.URL.Hostname(), portOf(r.URL))
	if err == nil {
		err = p.checkName(r.Context(), t)
	}
	if err != nil {
		fail(w, err)
		return
	}
	p.forward(w, r, exchange{scheme: r.URL.Scheme, target: t, path: r.URL})
}

// exchange is one request on its way out.
type exchange struct {
	scheme  string
	target  target
	path    *url.URL                   // gives the path and the query
	secrets redactor                   // what must not come back
	inspect func(*http.Response) error // optional
}

func (e exchange) url() *url.URL {
	host := e.target.String()
	if port := defaultPort(e.scheme); port == fmt.Sprint(e.target.port) {
		host = host[:len(host)-len(port)-1]
	}
	return &url.URL{Scheme: e.scheme, Host: host, Path: e.path.Path, RawPath: e.path.RawPath, RawQuery: e.path.RawQuery}
}

// forward streams a request and its answer. It never follows a redirect.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, e exchange) {
	via, err := p.chooseWay(r.Context(), e.scheme, e.target)
	if err != nil {
		fail(w, err)
		return
	}
	transport := p.transports().direct
	if via != nil {
		transport = p.transports().chained
		e.secrets = slices.Concat(e.secrets, loginSecrets(via))
	}
	// Otherwise an early answer would cut off the request's body.
	_ = http.NewResponseController(w).EnableFullDuplex()
	w.Header()["Content-Type"] = nil // no guessing
	// Trailers are sent after the handler returns.
	defer e.secrets.header(w.Header())
	(&httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      silentLog(),
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL, request.Out.Host = e.url(), ""
		},
		ModifyResponse: func(response *http.Response) error {
			if via != nil && response.StatusCode == http.StatusProxyAuthRequired {
				return fmt.Errorf("company proxy: %w", errProxyLogin)
			}
			if e.inspect != nil {
				if err := e.inspect(response); err != nil {
					return err
				}
			}
			e.secrets.response(response)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			w.Header().Set("Connection", "close")
			answer(w, statusOf(err), e.secrets.text(err.Error()))
		},
	}).ServeHTTP(redactingWriter{w, e.secrets}, r)
}

type transports struct{ direct, chained *http.Transport }

func (p *Proxy) newTransports() transports {
	direct := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			t, err := parseAuthority(address)
			if err != nil {
				return nil, err
			}
			return p.dialDirect(ctx, t)
		},
		TLSClientConfig:        &tls.Config{RootCAs: p.trust.roots()},
		TLSHandshakeTimeout:    p.bounds.handshake,
		IdleConnTimeout:        p.bounds.keepAlive,
		MaxIdleConns:           128,
		MaxIdleConnsPerHost:    32,
		MaxResponseHeaderBytes: int64(p.bounds.headerBytes),
		DisableCompression:     true,
	}
	chained := direct.Clone()
	chained.Proxy = func(r *http.Request) (*url.URL, error) {
		via, err := p.company.choose(r.URL)
		if via == nil && err == nil {
			err = errors.New("no company proxy leads there") // never an unchecked direct dial
		}
		return via, err
	}
	chained.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, p.bounds.handshake)
		defer cancel()
		return p.dial(ctx, network, address)
	}
	context.AfterFunc(p.ctx, func() {
		direct.CloseIdleConnections()
		chained.CloseIdleConnections()
	})
	return transports{direct, chained}
}

func statusOf(err error) int {
	var refused *refusal
	var malformed badTarget
	switch {
	case errors.As(err, &refused):
		return http.StatusForbidden
	case errors.As(err, &malformed):
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

func fail(w http.ResponseWriter, err error) { answer(w, statusOf(err), err.Error()) }

func answer(w http.ResponseWriter, status int, text string) {
	http.Error(w, "paddock: "+printable.Text(text), status)
}
