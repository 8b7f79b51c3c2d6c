package spec

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
)

// Gateway is a base URL that the person chose. The zero value is none.
type Gateway struct {
	// Address is its host:port.
	URL, Address string
	// Route names the proxy's way to it, for a Credential.
	Route string
	// direct is set if the proxy can add a key at the real address.
	direct bool
}

// ParseGateway reads the base URL that source names. route is any variable name of its own.
func ParseGateway(base, source, route string) (Gateway, error) {
	if base == "" {
		return Gateway{}, nil
	}
	u, err := url.Parse(base)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The URL is not repeated, because it may hold a password.
		return Gateway{}, fmt.Errorf("%s is not a base URL; write it like https://gateway.example.com/v1", source)
	}
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	literal, _ := netip.ParseAddr(u.Hostname())
	return Gateway{
		URL: base, Address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), Route: route,
		direct: u.Scheme == "https" && u.User == nil && u.RawQuery == "" && u.Hostname() != "localhost" && !literal.IsLoopback(),
	}, nil
}

// Inside is the base URL to give the agent: the real one, or the proxy's route where a credential needs that.
func (g Gateway) Inside(o Options) string {
	if g.direct {
		return g.URL
	}
	return cmp.Or(o.ProxyEnv.Get(g.Route), g.URL)
}
