package egress

import (
	"errors"
	"io"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/sockdiag"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// How long a program's connect waits for the far end, once the policy has permitted it. After that
// it succeeds, and a later failure is a reset. An event loop stands still while it waits.
const (
	hurriedWait = 10 * time.Millisecond
	patientWait = 5 * time.Second
)

// serveDiverted takes a connection that init made for a program that knows no proxy.
func (p *Proxy) serveDiverted(c *client) {
	var header [wire.DiversionSize]byte
	if _, err := io.ReadFull(c, header[:]); err != nil {
		c.Close()
		return
	}
	d := wire.ReadDiversion(header)
	ready := c.answerConnect(d.To)
	if d.To.Port() == wire.DNSPort && !p.plan().OpensAddress(d.To) && !p.names.has(d.To.Addr()) {
		ready(nil)
		p.serveDNSStream(c)
		return
	}
	if d.To.Addr().IsLoopback() {
		if !p.hostListens(d.To) {
			// Such as a wait for the sandbox's own server to start, which is nobody's business.
			ready(syscall.ECONNREFUSED)
			c.Close()
			return
		}
		c.neverIdle.Store(true)
	}
	all, doubt := p.aliases(d.To)
	if doubt {
		ready(nil)
		p.tunnelAsNamed(c, all, doubt)
		return
	}
	t := all[0]
	inspected, err := p.admit(c.ctx, t)
	if err == nil && t.host == d.To.Addr().String() {
		err = p.judge(c.ctx, t.String(), func() policy.Decision { return p.checkAddress(t, d.To.Addr()) })
	}
	if err != nil {
		ready(err)
		c.Close()
		return
	}
	wait := patientWait
	if d.Hurried {
		wait = hurriedWait
	}
	defer time.AfterFunc(wait, func() { ready(nil) }).Stop()
	p.open(c, t, inspected, ready)
}

// answerConnect returns what gives connect its result. Only the first call does; a failure after
// that ends in a reset.
func (c *client) answerConnect(to netip.AddrPort) func(error) {
	var once sync.Once
	return func(err error) {
		late := true
		once.Do(func() {
			late = false
			_, _ = c.Write([]byte{byte(connectErrno(err, to))})
		})
		if late {
			c.resetOnFailure(err)
		}
	}
}

// connectErrno gives a refusal the errno that an empty network would.
func connectErrno(err error, to netip.AddrPort) syscall.Errno {
	var refused *refusal
	switch {
	case err == nil:
		return 0
	case errors.Is(err, syscall.ECONNREFUSED), to.Addr().IsLoopback():
		return syscall.ECONNREFUSED
	case errors.As(err, &refused):
		return syscall.ENETUNREACH
	}
	return syscall.EHOSTUNREACH
}

func hostListens(at netip.AddrPort) bool {
	listeners, err := sockdiag.Listeners(at.Port())
	return err != nil || slices.ContainsFunc(listeners, func(l sockdiag.Socket) bool {
		address := l.Local.Addr()
		return address == at.Addr() || address.IsUnspecified() && (address.Is6() || at.Addr().Is4())
	})
}
