// Package endpoint parses and compares the patterns of network rules: hosts, ports, methods and paths.
package endpoint

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// Ports that are not numbers.
const (
	NoPort  = 0  // none was written
	AnyPort = -1 // ":*"
)

// Pattern is "*", "*.suffix", a name or an address, with a port.
type Pattern struct {
	Host string
	Port int
}

// Parse reads host[:port].
func Parse(text string) (Pattern, error) {
	if _, rest, ok := strings.Cut(text, "://"); ok {
		host, _, _ := strings.Cut(rest, "/")
		return Pattern{}, fmt.Errorf("a rule names a host, not a URL; write %q", host[strings.LastIndex(host, "@")+1:])
	}
	text = strings.TrimSuffix(text, "/")
	if strings.Contains(text, "/") {
		return Pattern{}, errors.New(`a rule names one host or address, with no path or range; remove what follows "/"`)
	}
	host, port, err := split(text)
	if err != nil {
		return Pattern{}, err
	}
	if host == "*" {
		return Pattern{host, port}, nil
	}
	name, wild := strings.CutPrefix(host, "*.")
	name, ok := Host(name)
	if _, isAddress := Address(name); !ok || wild && isAddress {
		return Pattern{}, errors.New(`it is not a host; write "example.com", "*.example.com", "example.com:8443" or an address`)
	}
	if wild {
		name = "*." + name
	}
	return Pattern{name, port}, nil
}

func split(text string) (host string, port int, err error) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 || strings.HasSuffix(text, "]") || strings.Count(text, ":") > 1 && text[0] != '[' {
		return text, NoPort, nil
	}
	if text[colon+1:] == "*" {
		return text[:colon], AnyPort, nil
	}
	number, err := strconv.ParseUint(text[colon+1:], 10, 16)
	if err != nil || number == 0 {
		return "", 0, errors.New(`its port is not a number from 1 to 65535; write one, or "*" for all`)
	}
	return text[:colon], int(number), nil
}

// Host returns the one spelling of a name or address: lower case, ASCII, with no final dot.
func Host(text string) (string, bool) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	if len(text) > 1024 {
		return "", false
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r > 0x7f }) {
		ascii, err := idna.Lookup.ToASCII(text)
		if err != nil {
			return "", false
		}
		text = ascii
	}
	text = strings.ToLower(strings.TrimSuffix(text, "."))
	if address, ok := Address(text); ok {
		return address.Unmap().String(), address.Zone() == ""
	}
	for label := range strings.SplitSeq(text, ".") {
		if label == "" || len(label) > 63 || strings.ContainsFunc(label, notInNames) {
			return "", false
		}
	}
	return text, len(text) <= 253
}

func notInNames(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// Address returns the address that a host in its one spelling is, if it is one.
func Address(host string) (netip.Addr, bool) {
	if host == "" || (host[0] < '0' || host[0] > '9') && !strings.Contains(host, ":") {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(host)
	return address, err == nil
}

// Key makes localhost and its address the same host.
func Key(host string) string {
	if host == "localhost" {
		return "127.0.0.1"
	}
	return host
}

// Public reports whether "*" covers the host. What a name resolves to is the proxy's to judge.
func Public(host string) bool {
	address, ok := Address(Key(host))
	if !ok {
		return !strings.HasSuffix(host, ".localhost")
	}
	carrierNAT := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)
	return address.IsGlobalUnicast() && !address.IsPrivate() && !carrierNAT.Contains(address)
}

// Loopback returns the pattern's address if it is one of the host's own.
func (p Pattern) Loopback() (netip.Addr, bool) {
	address, ok := Address(Key(p.Host))
	return address, ok && address.IsLoopback()
}

// Opens reports whether an allow covers the port. With none written, a host means the web.
func (p Pattern) Opens(port int) bool {
	if p.Port == NoPort && p.Host != "*" {
		return port == 80 || port == 443
	}
	return p.Closes(port)
}

// Closes reports whether a deny or an exception covers the port. With none written, it covers all.
func (p Pattern) Closes(port int) bool { return p.Port <= NoPort || p.Port == port }

func (p Pattern) String() string {
	host := p.Host
	if p.Port == NoPort {
		return host
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if p.Port == AnyPort {
		return host + ":*"
	}
	return host + ":" + strconv.Itoa(p.Port)
}
