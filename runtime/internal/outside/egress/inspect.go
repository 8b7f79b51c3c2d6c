package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

const (
	tlsHandshake = 0x16 // the first byte of a ClientHello
	sshGreeting  = "SSH-"
)

// admit judges a connection by its name, before any lookup, because a DNS query carries data out.
// It reports whether the requests on it have to be read.
func (p *Proxy) admit(ctx context.Context, t target) (inspected bool, err error) {
	err = p.judge(ctx, t.String(), func() policy.Decision {
		plan := p.plan()
		inspected = p.inspects(plan, t)
		return p.checkConnection(plan, t)
	})
	return inspected, err
}

func (p *Proxy) checkConnection(plan *policy.Plan, t target) policy.Decision {
	_, keyed := p.opener(t)
	return plan.CheckRequest(policy.Request{Host: t.host, Port: int(t.port), Keyed: keyed})
}

func (p *Proxy) inspects(plan *policy.Plan, t target) bool {
	return p.guards(t) || plan.JudgesRequests(t.host, int(t.port))
}

// tunnel serves a client that wants a connection to t. ready tells it whether it has one.
func (p *Proxy) tunnel(c *client, t target, ready func(error)) {
	t = p.names.behind(t)
	inspected, err := p.admit(c.ctx, t)
	if err != nil {
		ready(err)
		c.Close()
		return
	}
	p.open(c, t, inspected, ready)
}

// open goes on with a client that was admitted.
func (p *Proxy) open(c *client, t target, inspected bool, ready func(error)) {
	if inspected {
		ready(nil)
		p.inspect(c, t)
		return
	}
	peer, err := p.connect(c.ctx, t)
	if ready(err); err != nil {
		c.Close()
		return
	}
	c.join(peer)
}

// inspect makes the proxy the far end of a tunnel, in TLS or without as the client begins.
func (p *Proxy) inspect(c *client, t target) {
	c.leadsTo = &t
	switch first, err := c.peek(len(sshGreeting), p.bounds.keepAlive); {
	case err != nil:
		c.Close()
	case first[0] == tlsHandshake && p.authority.covers(t.host):
		p.web().put(tls.Server(c, &tls.Config{
			NextProtos:             []string{"h2", "http/1.1"},
			SessionTicketsDisabled: true,
			GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.authority.certificateFor(t.host) },
		}))
	case string(first) == sshGreeting && p.passSSH(c, t) == nil:
	case letters(string(first[:1])) != "" && string(first) != sshGreeting:
		p.web().put(c)
	default:
		_ = p.refuse(c.ctx, t.String(), "a key or a request rule applies to this port, so only HTTP passes; a deny rule with no port applies to all (built in)")
		c.abort()
	}
}

// passSSH keeps "DELETE host/**" from closing the host's ssh port. Nothing is sent until the
// server too has greeted in ssh, so no HTTP server can be reached this way.
func (p *Proxy) passSSH(c *client, t target) error {
	if !p.plan().CheckRequest(policy.Request{Method: "SSH", Host: t.host, Port: int(t.port), Path: "/"}).Permits() {
		return errors.New("the host is not allowed as a whole")
	}
	peer, err := p.connect(c.ctx, t)
	if err != nil {
		return err
	}
	defer peer.Close()
	greeting := make([]byte, len(sshGreeting))
	_ = peer.SetReadDeadline(time.Now().Add(p.bounds.handshake))
	if _, err := io.ReadFull(peer, greeting); err != nil || string(greeting) != sshGreeting {
		return errors.New("the server does not speak ssh")
	}
	_ = peer.SetReadDeadline(time.Time{})
	_, _ = c.Write(greeting)
	c.join(peer)
	return nil
}

// serveInspected takes a request from inside a tunnel to t. It goes to t, whatever it says.
func (p *Proxy) serveInspected(w http.ResponseWriter, r *http.Request, t target) {
	e := exchange{scheme: "http", target: t, path: r.URL}
	if r.TLS != nil {
		e.scheme = "https"
	}
	host, _ := canonicalHost((&url.URL{Host: r.Host}).Hostname())
	switch named := (target{host, t.port}); {
	case r.Method == http.MethodConnect:
		answer(w, http.StatusMethodNotAllowed, "a key or a request rule applies to this host, so it cannot serve as a proxy")
	case r.Host != "" && !named.same(t):
		fail(w, p.refuse(r.Context(), t.String(), "the Host header names another host than the connection does (built in)"))
	default:
		if host == "localhost" && p.checkConnection(p.plan(), named).Permits() {
			e.target = named
		}
		p.serveRequest(w, r, e)
	}
}

func clientOf(conn net.Conn) *client {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*client)
}
