package egress

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

// headStart is how long one address is tried alone before the next joins in.
const headStart = 250 * time.Millisecond

// connect opens the far end of a tunnel whose name has been admitted.
func (p *Proxy) connect(ctx context.Context, t target) (net.Conn, error) {
	via, err := p.chooseWay(ctx, "https", t)
	if err != nil {
		return nil, err
	}
	if via != nil {
		return p.dialThrough(ctx, via, t)
	}
	return p.dialDirect(ctx, t)
}

// dialDirect resolves t once and connects only to addresses that it checked,
// so a second DNS answer cannot lead elsewhere.
func (p *Proxy) dialDirect(ctx context.Context, t target) (net.Conn, error) {
	lookup, cancel := context.WithTimeout(ctx, p.bounds.handshake)
	defer cancel()
	found, err := p.resolve(lookup, t)
	if err != nil {
		return nil, err
	}
	var passed []netip.AddrPort
	err = p.judge(ctx, t.String(), func() policy.Decision {
		var denials []policy.Decision
		for _, a := range found {
			if d := p.checkAddress(t, a); d.Permits() {
				passed = append(passed, netip.AddrPortFrom(a.Unmap(), t.port))
			} else {
				denials = append(denials, d)
			}
		}
		if len(passed) == 0 {
			return denials[0]
		}
		return permitted()
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel = context.WithTimeout(ctx, p.bounds.handshake)
	defer cancel()
	return p.dialFirst(ctx, passed)
}

// dialFirst returns the first connection made. Attempts overlap, so a dead
// IPv6 route does not cost a timeout.
func (p *Proxy) dialFirst(ctx context.Context, addresses []netip.AddrPort) (net.Conn, error) {
	if len(addresses) == 1 {
		return p.dial(ctx, "tcp", addresses[0].String())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	try := func(a netip.AddrPort) {
		conn, err := p.dial(ctx, "tcp", a.String())
		select {
		case attempts <- attempt{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}
	var failure error
	for running := 0; running > 0 || len(addresses) > 0; {
		var next <-chan time.Time
		if len(addresses) > 0 {
			go try(addresses[0])
			addresses, running, next = addresses[1:], running+1, time.After(headStart)
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			failure, running = a.err, running-1
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, failure
}
