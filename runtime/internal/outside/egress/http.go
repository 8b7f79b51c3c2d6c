package egress

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

func (p *Proxy) serveHTTP(w http.ResponseWriter, r *http.Request) {
	switch c := r.Context().Value(clientKey{}).(*client); {
	case strings.EqualFold(r.Method, http.MethodTrace):
		answer(w, http.StatusMethodNotAllowed, "TRACE is not forwarded, because it echoes credentials")
	case c.leadsTo != nil:
		p.serveInspected(w, r, *c.leadsTo)
	case r.Method == http.MethodConnect:
		p.serveConnect(w, r, c)
	// A client that ignores NO_PROXY asks the proxy for the proxy's own address.
	case r.URL.Host == "" || r.URL.Host == c.LocalAddr().String():
		p.serveKey(w, r)
	default:
		p.servePlain(w, r)
	}
}

func (p *Proxy) serveConnect(w http.ResponseWriter, r *http.Request, c *client) {
	_, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	c.unread = slices.Concat(early, c.unread)
	ready := func(err error) {
		if err == nil {
			_, _ = io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n")
			return
		}
		// Most clients drop the body of a failed CONNECT, but many show its status line.
		text := "paddock: " + printable.Text(err.Error())
		fmt.Fprintf(c, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
			statusOf(err), asciiLine(text), len(text)+1, text)
	}
	t, err := parseAuthority(r.URL.Host)
	if err != nil {
		ready(err)
		c.Close()
		return
	}
	p.tunnel(c, t, ready)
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
	if err != nil {
		fail(w, err)
		return
	}
	p.serveRequest(w, r, exchange{scheme: r.URL.Scheme, target: t, path: r.URL})
}

func statusOf(err error) int {
	var refused *refusal
	var malformed badTarget
	switch {
	case errors.As(err, &refused):
		return http.StatusForbidden
	case errors.As(err, &malformed), errors.As(err, new(unreadable)):
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

func fail(w http.ResponseWriter, err error) { answer(w, statusOf(err), err.Error()) }

func answer(w http.ResponseWriter, status int, text string) {
	http.Error(w, "paddock: "+printable.Text(text), status)
}
