package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// companyProxy is the proxy that the host's own environment names.
type companyProxy struct {
	choose func(*url.URL) (*url.URL, error)
	err    error
	logins []string // each "user:password@", as it was written

	mu     sync.Mutex
	silent map[string]bool // names on which the local DNS timed out
}

// newCompanyProxy keeps a malformed setting for the first connection to
// report: a command that needs no network should still run.
func newCompanyProxy(env []string) *companyProxy {
	c := &companyProxy{silent: map[string]bool{}}
	setting := func(names ...string) string {
		value := getenv(env, append(names, "all_proxy", "ALL_PROXY")...)
		if value == "" {
			return ""
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		_, rest, _ := strings.Cut(value, "://")
		if login := rest[:strings.LastIndex(rest, "@")+1]; strings.Contains(login, ":") {
			c.logins = append(c.logins, login)
		}
		u, err := url.Parse(value)
		if err != nil || u.Hostname() == "" || len(u.Path) > 1 || defaultPort(u.Scheme) == "" {
			// The value may hold a password, so it is not shown.
			c.err = fmt.Errorf("the host's %s or ALL_PROXY is not an http, https or socks5 URL; percent-encode special characters in its password", names[1])
		}
		return value
	}
	config := httpproxy.Config{
		HTTPSProxy: setting("https_proxy", "HTTPS_PROXY"),
		HTTPProxy:  setting("http_proxy", "HTTP_PROXY"),
		NoProxy:    getenv(env, "no_proxy", "NO_PROXY"),
	}
	c.choose = config.ProxyFunc()
	return c
}

func defaultPort(scheme string) string {
	switch scheme {
	case "http":
		return "80"
	case "https":
		return "443"
	case "socks5", "socks5h":
		return "1080"
	}
	return ""
}

func portOf(u *url.URL) string {
	if port := u.Port(); port != "" {
		return port
	}
	return defaultPort(u.Scheme)
}

// chooseWay returns the company proxy that leads to t, or nil to go directly.
func (p *Proxy) chooseWay(ctx context.Context, scheme string, t target) (*url.URL, error) {
	if a, ok := t.literal(); ok && a.IsLoopback() || inDomain(t.host, "localhost") {
		return nil, nil
	}
	if p.company.err != nil {
		return nil, p.company.err
	}
	via, err := p.company.choose(&url.URL{Scheme: scheme, Host: t.String()})
	if via == nil || err != nil {
		return nil, err
	}
	return via, p.checkChained(ctx, t)
}

// checkChained applies the address rules as far as the local DNS knows the
// name. The company proxy picks the address, so all of them must pass. Behind
// one, outside names often do not resolve at all; those go on by name.
func (p *Proxy) checkChained(ctx context.Context, t target) error {
	c := p.company
	c.mu.Lock()
	silent := c.silent[t.host]
	c.mu.Unlock()
	if silent {
		return nil
	}
	lookup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	found, err := p.resolve(lookup, t)
	if err != nil && lookup.Err() != nil {
		c.mu.Lock()
		if len(c.silent) < 1024 {
			c.silent[t.host] = true
		}
		c.mu.Unlock()
	}
	return p.judge(ctx, t.String(), func() policy.Decision {
		for _, a := range found {
			if d := p.checkAddress(t, a); !d.Permits() {
				return d
			}
		}
		return permitted()
	})
}

// dialThrough asks the company proxy for a tunnel to t, by name.
func (p *Proxy) dialThrough(ctx context.Context, via *url.URL, t target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, p.bounds.handshake)
	defer cancel()
	raw, err := p.dial(ctx, "tcp", net.JoinHostPort(via.Hostname(), portOf(via)))
	if err != nil {
		return nil, fmt.Errorf("company proxy: %w", err)
	}
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn := raw
	switch via.Scheme {
	case "https":
		conn = tls.Client(raw, &tls.Config{ServerName: via.Hostname(), RootCAs: p.trust.roots()})
		fallthrough
	case "http":
		err = requestTunnel(conn, t, via.User, p.bounds.headerBytes)
	default:
		err = requestSOCKSTunnel(conn, t, via)
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		raw.Close()
		return nil, fmt.Errorf("company proxy: %w", err)
	}
	return conn, nil
}

var errProxyLogin = errors.New("it wants a login: set user:password@ in the host's HTTPS_PROXY and HTTP_PROXY")

func requestTunnel(conn net.Conn, t target, user *url.Userinfo, headerBytes int) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.String()}, Host: t.String(), Header: http.Header{}}
	if user != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+basicCredentials(user))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	head, err := readHead(conn, headerBytes)
	if err != nil {
		return err
	}
	// Only the status is passed on: the rest could repeat the password.
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(head)), request)
	if err != nil {
		return errors.New("its answer is not HTTP")
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusProxyAuthRequired:
		return errProxyLogin
	case response.StatusCode/100 != 2:
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// readHead reads up to the empty line and not a byte further, since an ssh
// server's greeting may follow in the same packet.
func readHead(r io.Reader, limit int) (string, error) {
	var head strings.Builder
	next := make([]byte, 1)
	for !strings.HasSuffix(head.String(), "\n\r\n") && !strings.HasSuffix(head.String(), "\n\n") {
		if head.Len() >= limit {
			return "", errors.New("its answer is too long")
		}
		if _, err := io.ReadFull(r, next); err != nil {
			return "", err
		}
		head.Write(next)
	}
	return head.String(), nil
}

// connected lets the SOCKS client shake hands on a connection that exists.
type connected struct{ conn net.Conn }

func (c connected) Dial(string, string) (net.Conn, error) { return c.conn, nil }

func requestSOCKSTunnel(conn net.Conn, t target, via *url.URL) error {
	dialer, err := proxy.FromURL(via, connected{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", t.String())
	}
	return err
}

func basicCredentials(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// loginSecrets are the forms in which an error page could repeat a login.
func loginSecrets(u *url.URL) redactor {
	if u == nil || u.User == nil {
		return nil
	}
	password, _ := u.User.Password()
	return slices.Clip(redactor{}.with(basicCredentials(u.User)).with(password))
}
