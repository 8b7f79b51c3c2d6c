package egress

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// target is a destination in the one spelling that is checked, resolved and
// sent on.
type target struct {
	host string
	port uint16
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

// literal returns the address, if the target is not a name.
func (t target) literal() (netip.Addr, bool) {
	a, err := netip.ParseAddr(t.host)
	return a, err == nil
}

// same takes localhost and its addresses for one host.
func (t target) same(other target) bool {
	return t == other || t.port == other.port && isLocalhost(t.host) && isLocalhost(other.host)
}

func isLocalhost(host string) bool {
	return host == "localhost" || host == "127.0.0.1" || host == "::1"
}

// badTarget is a destination that is no host and port at all.
type badTarget string

func (b badTarget) Error() string {
	return fmt.Sprintf("%.300q is not a host name or address with a port", string(b))
}

func parseAuthority(authority string) (target, error) {
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		return target{}, badTarget(authority)
	}
	return parseTarget(host, port)
}

func parseTarget(host, port string) (target, error) {
	number, err := strconv.ParseUint(port, 10, 16)
	name, ok := canonicalHost(host)
	if err != nil || number == 0 || !ok {
		return target{}, badTarget(net.JoinHostPort(host, port))
	}
	return target{name, uint16(number)}, nil
}

func canonicalHost(host string) (string, bool) {
	if len(host) > 1024 {
		return "", false
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r > 0x7f }) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return "", false
		}
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if a, err := netip.ParseAddr(host); err == nil {
		return a.Unmap().String(), a.Zone() == ""
	}
	last := ""
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", false
		}
		last = label
	}
	// A company proxy would read 2130706433 or 0x7f.1 as an address.
	numeric := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")
	return host, len(host) <= 253 && !numeric
}

// scope says why an address is not a public one, in the words of a refusal.
type scope string

const (
	public    scope = ""
	loopback  scope = "a loopback address"
	private   scope = "a private address"
	linkLocal scope = "a link-local address"
	reserved  scope = "a reserved address"
	own       scope = "this machine's own address"
)

func scopeOf(a netip.Addr) scope {
	a = embedded(a)
	switch {
	case a.IsLoopback():
		return loopback
	case a.IsLinkLocalUnicast():
		return linkLocal
	case a.IsPrivate(), within(a, "100.64.0.0/10"):
		return private
	case !a.IsGlobalUnicast(),
		// 168.63.129.16 looks public but is the host agent of every Azure machine.
		within(a, "0.0.0.0/8", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "168.63.129.16/32"),
		a.Is6() && (!within(a, "2000::/3") || within(a, "2001::/32")):
		return reserved
	}
	return public
}

// embedded returns the IPv4 address that a mapped, NAT64 or 6to4 address
// leads to, and any other address as it is.
func embedded(a netip.Addr) netip.Addr {
	a = a.Unmap().WithZone("")
	b := a.As16()
	switch {
	case a.Is4():
	case within(a, "64:ff9b::/96"):
		return netip.AddrFrom4([4]byte(b[12:]))
	case within(a, "2002::/16"):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return a
}

func within(a netip.Addr, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if netip.MustParsePrefix(prefix).Contains(a) {
			return true
		}
	}
	return false
}
