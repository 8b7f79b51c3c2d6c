package egress

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/paddock-sandbox/paddock/policy"
)

// The sandbox's DNS server asks nobody. It gives each allowed name an address of its own, by which
// the proxy knows the name again when a program connects. Only then is the name really looked up.

const (
	largestQuery = 1232
	mostQueries  = 256 // being answered at once, on one socket
	answerLife   = 60  // seconds
)

// names hands out the addresses of 198.19.0.0/16, which is reserved and so leads nowhere.
// When they are used up, the oldest goes to a new name.
type names struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	owners    map[netip.Addr]string
	count     uint16
}

func (n *names) addressOf(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if a, ok := n.addresses[name]; ok {
		return a
	}
	if n.owners == nil {
		n.addresses, n.owners = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	n.count++
	a := netip.AddrFrom4([4]byte{198, 19, byte(n.count >> 8), byte(n.count)})
	delete(n.addresses, n.owners[a])
	n.addresses[name], n.owners[a] = a, name
	return a
}

func (n *names) nameOf(a netip.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.owners[a]
}

func (n *names) has(a netip.Addr) bool { return n.nameOf(a) != "" }

// behind turns one of these addresses back into its name.
func (n *names) behind(t target) target {
	if a, ok := t.literal(); ok {
		if name := n.nameOf(a); name != "" {
			t.host = name
		}
	}
	return t
}

// ServeDNS answers the queries that arrive on conn, and blocks like Serve.
func (p *Proxy) ServeDNS(conn net.PacketConn) {
	defer context.AfterFunc(p.ctx, func() { conn.Close() })()
	defer conn.Close()
	p.answerEach(func() (query, error) {
		packet := make([]byte, largestQuery)
		n, from, err := conn.ReadFrom(packet)
		return query{context.WithValue(p.ctx, senderKey{}, from), packet[:n], func(reply []byte) { _, _ = conn.WriteTo(reply, from) }}, err
	})
}

// serveDNSStream speaks DNS over TCP, where each message follows its length.
func (p *Proxy) serveDNSStream(c *client) {
	defer c.Close()
	p.answerEach(func() (query, error) {
		_ = c.SetReadDeadline(time.Now().Add(p.bounds.keepAlive))
		var size uint16
		err := binary.Read(c, binary.BigEndian, &size)
		if err == nil && size > largestQuery {
			err = io.ErrShortBuffer
		}
		if err != nil {
			return query{}, err
		}
		packet := make([]byte, size)
		_, err = io.ReadFull(c, packet)
		return query{c.ctx, packet, func(reply []byte) {
			_, _ = c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
		}}, err
	})
}

type query struct {
	ctx    context.Context
	packet []byte
	reply  func([]byte)
}

// answerEach answers queries side by side, since one may wait for the person.
func (p *Proxy) answerEach(next func() (query, error)) {
	var answering sync.WaitGroup
	defer answering.Wait()
	slots := make(chan struct{}, mostQueries)
	for q, err := next(); err == nil; q, err = next() {
		slots <- struct{}{}
		answering.Go(func() {
			defer func() { <-slots }()
			if reply := p.answerQuery(q.ctx, q.packet); reply != nil {
				q.reply(reply)
			}
		})
	}
}

// answerQuery returns nil for what is not a query.
func (p *Proxy) answerQuery(ctx context.Context, packet []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(packet)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, OpCode: header.OpCode, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	question, err := parser.Question()
	if err != nil || header.OpCode != 0 || question.Class != dnsmessage.ClassINET {
		reply.RCode = dnsmessage.RCodeNotImplemented
	} else {
		reply.Questions = []dnsmessage.Question{question}
		switch address, found := p.lookUpInside(ctx, question.Name.String()); {
		case !found:
			reply.RCode = dnsmessage.RCodeNameError
		case question.Type == dnsmessage.TypeA:
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: answerLife},
				Body:   &dnsmessage.AResource{A: address.As4()},
			}}
		}
	}
	packed, _ := reply.Pack()
	return packed
}

func (p *Proxy) lookUpInside(ctx context.Context, asked string) (netip.Addr, bool) {
	name, ok := canonicalHost(asked)
	own, _ := os.Hostname()
	_, isAddress := target{host: name}.literal()
	switch {
	case !ok || isAddress || inDomain(name, "arpa"):
		return netip.Addr{}, false
	case inDomain(name, "localhost"):
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	case strings.EqualFold(name, own) && !p.checkLookup(name).Permits():
		// Java, git and many servers look their own machine up, and mean no harm.
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	// No port is known yet, so a refusal names the likeliest.
	if p.judge(ctx, target{name, 443}.String(), func() policy.Decision { return p.checkLookup(name) }) != nil {
		return netip.Addr{}, false
	}
	return p.names.addressOf(name), true
}

func (p *Proxy) checkLookup(name string) policy.Decision {
	plan := p.plan()
	for _, route := range p.routes {
		if route.target.host == name {
			if d := p.checkConnection(plan, route.target); d.Permits() {
				return d
			}
		}
	}
	return plan.CheckLookup(name)
}
