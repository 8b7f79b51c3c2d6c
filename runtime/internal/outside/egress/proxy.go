// Package egress is a sandbox's only way to the network: a filtering proxy
// that runs outside it and keeps API keys and proxy passwords there.
package egress

import (
	"context"
	"errors"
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
)

// Config describes one sandbox's egress.
type Config struct {
	// Plan is the one at launch. SetPlan replaces it.
	Plan    *policy.Plan
	HostEnv []string
	// Keys are the tokens to keep outside. Those unset in HostEnv are skipped.
	Keys []policy.Key
	// HostLoopback says that Serve's listener is on the host's loopback, where
	// other users can connect to it.
	HostLoopback bool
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

	company    *companyProxy
	trust      *trust
	routes     []*keyRoute
	transports func() transports
}

// New prepares a proxy. It touches files only when a custom CA is configured.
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
		company:      newCompanyProxy(c.HostEnv),
	}
	p.live.Store(c.Plan)
	var err error
	if p.routes, err = newKeyRoutes(c.Keys, c.HostEnv); err != nil {
		return nil, err
	}
	if p.trust, err = newTrust(c); err != nil {
		return nil, err
	}
	p.transports = sync.OnceValue(p.newTransports)
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

// Needed reports whether the sandbox has any use for Serve.
func (p *Proxy) Needed() bool {
	return !p.shared() || len(p.routes) > 0
}

func (p *Proxy) shared() bool { return p.config.Plan.Network.Shared }

func (p *Proxy) plan() *policy.Plan { return p.live.Load() }

// SetPlan replaces the plan for whatever is judged from now on. Open tunnels stay.
func (p *Proxy) SetPlan(plan *policy.Plan) error {
	if plan.Network.Shared != p.shared() {
		return errors.New("network.shared cannot change during a run; start a new one")
	}
	p.live.Store(plan)
	return nil
}

// Close ends every listener and connection.
func (p *Proxy) Close() { p.cancel() }

// Serve speaks CONNECT, plain HTTP, SOCKS5 and the key routes on l. It blocks
// until l or the proxy is closed.
func (p *Proxy) Serve(l net.Listener) {
	queue := newHandoff(l.Addr())
	defer queue.Close()
	startHTTP := sync.OnceFunc(func() { go func() { _ = p.httpServer().Serve(queue) }() })
	p.accept(l, p.bounds.idle, func(c *client) {
		if p.config.HostLoopback && !fromOwnUser(c.Conn) {
			c.Close()
			return
		}
		switch first, err := c.peek(p.bounds.handshake); {
		case err != nil:
			c.Close()
		case first == socksVersion:
			p.serveSOCKS(c)
		default:
			startHTTP()
			queue.put(c)
		}
	})
}

// Relay joins each connection to l with one from dial, and blocks like Serve.
// Database pools keep silent connections for days, so there is no idle limit.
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

func (p *Proxy) httpServer() *http.Server {
	return &http.Server{
		Handler:           http.HandlerFunc(p.serveHTTP),
		MaxHeaderBytes:    p.bounds.headerBytes,
		ReadHeaderTimeout: p.bounds.handshake,
		IdleTimeout:       p.bounds.keepAlive,
		ErrorLog:          silentLog(),
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return withClient(ctx, c.(*client)) },
	}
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
