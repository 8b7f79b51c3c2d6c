//go:build integration

package network

import (
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// far is a name that only the tests' DNS server knows. The certificate of a tlsSite covers it.
const far = "far.example.com"

// asked holds each name that the tests' DNS server has been asked for.
var asked sync.Map

// serveDNS makes the tests' machine ask a server that leads every name to remote.
var serveDNS = sync.OnceValue(func() error {
	const address = "127.0.0.3"
	conn, err := net.ListenPacket("udp", address+":53")
	if err != nil {
		return err
	}
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:n]) != nil || len(m.Questions) != 1 {
				continue
			}
			q := m.Questions[0]
			asked.Store(strings.TrimSuffix(q.Name.String(), "."), true)
			m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
			if q.Type == dnsmessage.TypeA {
				header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
				m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: netip.MustParseAddr(remote).As4()}}}
			}
			reply, _ := m.Pack()
			_, _ = conn.WriteTo(reply, from)
		}
	}()
	path := rig.Bin() + "/../resolv.conf"
	if err := os.WriteFile(path, []byte("nameserver "+address+"\nsearch corp.test\n"), 0o644); err != nil {
		return err
	}
	return unix.Mount(path, "/etc/resolv.conf", "", unix.MS_BIND, "")
})

func wasAskedFor(part string) (found bool) {
	asked.Range(func(name, _ any) bool {
		found = strings.Contains(name.(string), part)
		return !found
	})
	return found
}
