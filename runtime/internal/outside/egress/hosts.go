package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// firstWords is how long a client gets to name its host, where an address has several.
const firstWords = 2 * time.Second

// A program that finds a name in /etc/hosts asks no DNS server, and connects by the address.
// This file finds the name again, so that the name's rules and keys apply.

// hostsOf lists the names that a hosts file gives an address.
func hostsOf(file string, address netip.Addr) (names []string) {
	for line := range strings.Lines(file) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		if a, err := netip.ParseAddr(fields[0]); err != nil || a.Unmap() != address {
			continue
		}
		for _, field := range fields[1:] {
			if name, ok := canonicalHost(field); ok && !isLocalhost(name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func readHosts() string {
	content, _ := os.ReadFile("/etc/hosts")
	return string(content)
}

// aliases lists what a connection to an address may be meant for. The first is the best guess.
// Only if doubt is set does it matter which one is.
func (p *Proxy) aliases(to netip.AddrPort) (all []target, doubt bool) {
	plan := p.plan()
	literal := target{to.Addr().String(), to.Port()}
	if named := p.names.behind(literal); named != literal {
		return []target{named}, false
	}
	open := func(t target) bool { return p.checkConnection(plan, t).Permits() }
	anyInspected := len(p.routes) > 0 || len(p.intercepts) > 0 || p.authority != nil
	if open(literal) && !anyInspected {
		return []target{literal}, false
	}
	var closed []target
	for _, name := range hostsOf(p.hostsFile(), to.Addr()) {
		if t := (target{name, to.Port()}); open(t) {
			all = append(all, t)
		} else {
			closed = append(closed, t)
		}
	}
	if open(literal) {
		all = slices.Insert(all, 0, literal)
	}
	doubt = len(all) > 1 && slices.ContainsFunc(all, func(t target) bool { return p.inspects(plan, t) })
	if len(all) == 0 && (len(closed) == 0 || to.Addr().IsLoopback()) {
		all = []target{literal}
	}
	return append(all, closed...), doubt
}

// Screens reports whether connections to one of the host's loopback ports have to pass the proxy,
// for the sake of a key or a request rule.
func (p *Proxy) Screens(to netip.AddrPort) bool {
	all, doubt := p.aliases(to)
	return doubt || p.inspects(p.plan(), all[0])
}

// ServeLoopback joins each connection to l with the same port of the host, and blocks like Serve.
// Database pools keep silent connections for days, so there is no idle limit.
func (p *Proxy) ServeLoopback(l net.Listener) {
	to := l.Addr().(*net.TCPAddr).AddrPort()
	p.accept(l, 0, func(c *client) {
		all, doubt := p.aliases(netip.AddrPortFrom(to.Addr().Unmap(), to.Port()))
		p.tunnelAsNamed(c, all, doubt)
	})
}

// tunnelAsNamed serves a client that believes it is connected already.
func (p *Proxy) tunnelAsNamed(c *client, all []target, doubt bool) {
	t := all[0]
	if doubt {
		if named := (target{c.namedHost(), t.port}); slices.Contains(all, named) {
			t = named
		}
	}
	p.tunnel(c, t, c.resetOnFailure)
}

// namedHost reads ahead to the name that a client gives in TLS or in HTTP.
func (c *client) namedHost() string {
	if _, err := c.peek(1, firstWords); err != nil {
		return ""
	}
	var ahead bytes.Buffer
	name := readNamedHost(bufio.NewReader(io.TeeReader(io.LimitReader(c, 64<<10), &ahead)))
	c.unread = append(ahead.Bytes(), c.unread...)
	return name
}

func readNamedHost(r *bufio.Reader) (name string) {
	switch first, _ := r.Peek(1); {
	case len(first) == 1 && first[0] == tlsHandshake:
		_ = tls.Server(listenOnly{Reader: r}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, errors.New("that is all that was wanted")
		}}).Handshake()
	case letters(string(first)) != "":
		if request, err := http.ReadRequest(r); err == nil {
			name = (&url.URL{Host: request.Host}).Hostname()
		}
	}
	if name, ok := canonicalHost(name); ok {
		return name
	}
	return ""
}

// listenOnly lets crypto/tls read a ClientHello without answering it.
type listenOnly struct {
	net.Conn
	Reader io.Reader
}

func (l listenOnly) Read(b []byte) (int, error) { return l.Reader.Read(b) }
func (listenOnly) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
