package egress

import (
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func packQuery(tb testing.TB, name string, kind dnsmessage.Type) []byte {
	m := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}}}
	packet, err := m.Pack()
	must(tb, err)
	return packet
}

func (f *fixture) divert(to netip.AddrPort, hurried bool) (*session, syscall.Errno) {
	s := f.open()
	s.send("%s", wire.Diversion{To: to, Hurried: hurried}.Bytes())
	verdict, err := s.reader.ReadByte()
	must(f, err)
	return s, syscall.Errno(verdict)
}

func TestANameResolvesWithoutAQueryAndLeadsToItsHost(t *testing.T) {
	f := allowing(t, `network.allow = ["db.test:5432", "slow.test"]`)
	f.leads("", tcpServer(t, echo))
	f.leads(publicAddress+":443", "silence")
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	go f.ServeDNS(conn)
	ask := func(name string, kind dnsmessage.Type) (m dnsmessage.Message) {
		client, err := net.Dial("udp", conn.LocalAddr().String())
		must(t, err)
		defer client.Close()
		must(t, client.SetDeadline(time.Now().Add(patience)))
		_, _ = client.Write(packQuery(t, name, kind))
		reply := make([]byte, 512)
		n, err := client.Read(reply)
		must(t, err)
		must(t, m.Unpack(reply[:n]))
		return m
	}
	at := func(name string, port uint16) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4(ask(name, dnsmessage.TypeA).Answers[0].Body.(*dnsmessage.AResource).A), port)
	}
	for name, want := range map[string]dnsmessage.RCode{"DB.test.": 0, "data.db.test.": dnsmessage.RCodeNameError, "1.0.19.198.in-addr.arpa.": dnsmessage.RCodeNameError} {
		if m := ask(name, dnsmessage.TypeTXT); m.RCode != want || len(m.Answers) > 0 {
			t.Errorf("%s: %v", name, m)
		}
	}
	db := at("db.test.", 5432)
	f.saw("denied", &f.denied, "net data.db.test:443")
	f.saw("looked up", &f.looked)

	s, errno := f.divert(db, false)
	if errno != 0 {
		t.Fatal(errno)
	}
	s.echoes("diverted")
	f.tunnel(db.String()).echoes("by a client that resolves for itself")
	f.saw("looked up", &f.looked, "db.test", "db.test")
	for _, to := range []netip.AddrPort{at("db.test.", 22), netip.MustParseAddrPort("198.19.9.9:5432")} {
		if _, errno := f.divert(to, true); errno != syscall.ENETUNREACH {
			t.Errorf("%s: %v", to, errno)
		}
	}
	f.saw("denied", &f.denied, "net db.test:22", "net 198.19.9.9:5432")
	if _, errno := f.divert(at("slow.test.", 443), true); errno != 0 {
		t.Errorf("a socket that does not block waited for the far end: %v", errno)
	}
}

func TestTheOldestAddressGoesToANewName(t *testing.T) {
	var n names
	first := n.addressOf("first.test")
	for i := range 1 << 16 {
		n.addressOf(string(rune(i+0x10000)) + ".test")
	}
	if n.nameOf(first) == "first.test" || n.addressOf("first.test") == first || len(n.addresses) != 1<<16 {
		t.Errorf("%d names are kept, and %s is still the first one's", len(n.addresses), first)
	}
}

func FuzzDNSQuery(f *testing.F) {
	f.Add(packQuery(f, "open.test.", dnsmessage.TypeA))
	f.Add(packQuery(f, "x.open.test.", dnsmessage.TypeAAAA))
	p, err := New(Config{Plan: planFor(f, `network.allow = ["open.test"]`)})
	must(f, err)
	f.Fuzz(func(t *testing.T, packet []byte) {
		reply := p.answerQuery(t.Context(), packet)
		if reply == nil {
			return
		}
		var m dnsmessage.Message
		must(t, m.Unpack(reply))
		for _, answer := range m.Answers {
			a := netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A)
			if name, _ := canonicalHost(answer.Header.Name.String()); !a.IsLoopback() && (name != "open.test" || p.names.nameOf(a) != name) {
				t.Errorf("%s was given %s", name, a)
			}
		}
	})
}

func FuzzDiversion(f *testing.F) {
	f.Add(wire.Diversion{To: netip.MustParseAddrPort("198.19.0.1:443"), Hurried: true}.Bytes())
	f.Fuzz(func(t *testing.T, b []byte) {
		var header [wire.DiversionSize]byte
		copy(header[:], b)
		if d := wire.ReadDiversion(header); !d.To.IsValid() || wire.ReadDiversion([wire.DiversionSize]byte(d.Bytes())) != d {
			t.Errorf("%x is read as %v", b, d)
		}
	})
}
