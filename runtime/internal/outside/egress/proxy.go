// Package egress is a sandbox's only way to the network: a filtering proxy
// that runs outside it and keeps API keys and proxy passwords there.
package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Config describes one sandbox's egress.
type Config struct {
	// Plan is the one at launch. SetPlan replaces it.
	Plan    *policy.Plan
	HostEnv []string
	// Keys are the tokens to keep outside. Those unset in HostEnv are skipped.
	Keys        []policy.Key
	Credentials []Credential
	Intercepts  []Intercept
	// CAVariables are further variables that name a file of roots, outside and inside.
	CAVariables []string
	// HostLoopback says that Serve's listener is on the host's loopback, where
	// other users can connect to it.
	HostLoopback bool
	// Diverted says that init leads the connections of programs that know no proxy to Serve.
	Diverted bool
	// RunHost and RunInside name the per-run folder, for the CA bundle.
	RunHost, RunInside string
	// InitPID is the sandbox's first process, among whose descendants Refusal.Program looks.
	InitPID int
	// Refused is told of every refusal, from many goroutines. It may wait, until ctx ends at the
	// latest. If it returns true, the connection is judged again, by the plan of that moment.
	Refused func(ctx context.Context, r Refusal) (again bool)
}

// bounds keep one peer from using up what the others need.
type bounds struct {
	connections int           // open at once on one listener
	headerBytes int           // of one request or response
	handshake   time.Duration // to say where to connect, and to get there
	keepAlive   time.Duration // between two HTTP requests
	idle        time.Duration // without a byte in either direction
}

// Proxy serves one sandbox.
type Proxy struct {
	config Config
	live   atomic.Pointer[policy.Plan]
	bounds bounds
	ctx    context.Context
	cancel context.CancelFunc

	// The host's network, which tests of the address rules replace.
	lookup       func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial         func(ctx context.Context, network, address string) (net.Conn, error)
	ownAddresses func() ([]netip.Addr, error)
	hostsFile    func() string
	hostListens  func(netip.AddrPort) bool

	company    *companyProxy
	trust      *trust
	routes     []*keyRoute
	intercepts []intercept
	names      names
	authority  *authority // nil where no TLS is ended
	bundle     *bundle
	transports func() map[way]*http.Transport
	web        func() *handoff
}

// New prepares a proxy. It makes an authority only for a key or a request rule.
func New(c Config) (*Proxy, error) {
	p := &Proxy{
		config: c,
		bounds: bounds{
			connections: 4096,
			headerBytes: 64 << 10,
			handshake:   30 * time.Second,
			keepAlive:   2 * time.Minute,
			idle:        time.Hour,
		},
		lookup:       net.DefaultResolver.LookupNetIP,
		dial:         new(net.Dialer).DialContext,
		ownAddresses: interfaceAddresses,
		hostsFile:    readHosts,
		hostListens:  hostListens,
		company:      newCompanyProxy(c.HostEnv),
	}
	p.live.Store(c.Plan)
	var err error
	if p.routes, err = newKeyRoutes(c.Keys, c.Credentials, c.HostEnv); err != nil {
		return nil, err
	}
	for _, i := range c.Intercepts {
		at, ok := parsePlace(i.URL)
		if !ok {
			return nil, fmt.Errorf("%q is not an http or https URL", i.URL)
		}
		p.intercepts = append(p.intercepts, intercept{i, at})
	}
	if p.trust, err = newTrust(c); err != nil {
		return nil, err
	}
	if hosts := p.secureHosts(); len(hosts) > 0 {
		if p.authority, err = newAuthority(hosts); err != nil {
			return nil, err
		}
	}
	if p.bundle, err = writeBundle(c, p.trust.custom, p.authority); err != nil {
		return nil, err
	}
	if err := p.writeSettings(); err != nil {
		return nil, err
	}
	p.transports, p.web = sync.OnceValue(p.newTransports), sync.OnceValue(p.startHTTP)
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

// secureHosts lists the hosts whose TLS the proxy may have to end.
func (p *Proxy) secureHosts() []string {
	var hosts []string
	if !p.shared() {
		hosts = p.plan().RequestHosts()
	}
	add := func(at place) {
		if at.upstream.Scheme == "https" {
			hosts = append(hosts, at.target.host)
		}
	}
	for _, route := range p.routes {
		add(route.place)
	}
	for _, i := range p.intercepts {
		add(i.place)
	}
	return hosts
}

// Needed reports whether the sandbox has any use for Serve.
func (p *Proxy) Needed() bool {
	return !p.shared() || len(p.routes) > 0 || len(p.intercepts) > 0
}

func (p *Proxy) shared() bool { return p.config.Plan.Network.Shared }

func (p *Proxy) plan() *policy.Plan { return p.live.Load() }

// SetPlan replaces the plan for whatever is judged from now on. Open tunnels stay.
func (p *Proxy) SetPlan(plan *policy.Plan) error {
	if plan.Network.Shared != p.shared() {
		return errors.New("network.shared cannot change during a run; start a new one")
	}
	for _, host := range plan.RequestHosts() {
		if !p.shared() && !p.authority.covers(host) {
			return fmt.Errorf("a request rule for %s needs a new run, since this run's certificate authority cannot vouch for that host; the whole host can be allowed now", host)
		}
	}
	p.live.Store(plan)
	return nil
}

// Close ends every listener and connection.
func (p *Proxy) Close() { p.cancel() }

// Serve speaks CONNECT, plain HTTP, SOCKS5 and the key routes on l, and takes what init diverts.
// It blocks until l or the proxy is closed.
func (p *Proxy) Serve(l net.Listener) {
	p.accept(l, p.bounds.idle, func(c *client) {
		if p.config.HostLoopback && !fromOwnUser(c.Conn) {
			c.Close()
			return
		}
		switch first, err := c.peek(1, p.bounds.handshake); {
		case err != nil:
			c.Close()
		case first[0] == socksVersion:
			p.serveSOCKS(c)
		case first[0] == wire.DiversionMark:
			p.serveDiverted(c)
		default:
			p.web().put(c)
		}
	})
}

// Relay joins each connection to l with one from dial, and blocks like Serve.
// There is no idle limit.
func (p *Proxy) Relay(l net.Listener, dial func(context.Context) (net.Conn, error)) {
	p.accept(l, 0, func(c *client) {
		ctx, cancel := context.WithTimeout(c.ctx, p.bounds.handshake)
		peer, err := dial(ctx)
		cancel()
		if err != nil {
			c.abort()
			return
		}
		c.join(peer)
	})
}

// startHTTP returns the way in for the clients that speak HTTP.
func (p *Proxy) startHTTP() *handoff {
	server := &http.Server{
		Handler:           http.HandlerFunc(p.serveHTTP),
		MaxHeaderBytes:    p.bounds.headerBytes,
		ReadHeaderTimeout: p.bounds.handshake,
		IdleTimeout:       p.bounds.keepAlive,
		ErrorLog:          silentLog(),
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return withClient(ctx, clientOf(c)) },
	}
	queue := newHandoff()
	context.AfterFunc(p.ctx, func() { queue.Close() })
	go func() { _ = server.Serve(queue) }()
	return queue
}

// silentLog keeps net/http off the terminal, which belongs to the command.
func silentLog() *log.Logger { return log.New(io.Discard, "", 0) }

// getenv returns the value of the first of names that is set and not blank.
func getenv(env environ.Env, names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(env.Get(name)); value != "" {
			return value
		}
	}
	return ""
}
