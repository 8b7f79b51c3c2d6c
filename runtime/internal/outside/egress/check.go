package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
)

func (p *Proxy) resolve(ctx context.Context, t target) ([]netip.Addr, error) {
	if a, ok := t.literal(); ok {
		return []netip.Addr{a}, nil
	}
	if inDomain(t.host, "localhost") {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	found, err := p.lookup(ctx, "ip", t.host)
	if err != nil || len(found) == 0 {
		// The resolver's own words would name the host's DNS server.
		return nil, fmt.Errorf("no address found for %s", t.host)
	}
	return found, nil
}

// checkAddress decides on one address of a name that is already permitted.
func (p *Proxy) checkAddress(t target, a netip.Addr) policy.Decision {
	plan := p.plan()
	a = a.Unmap()
	address := netip.AddrPortFrom(a, t.port)
	// An address that is asked for as such has been judged as such, and so will its requests be.
	itself := t.host == a.String() || t.host == "localhost"
	for _, form := range slices.Compact([]netip.Addr{a, embedded(a)}) {
		if d, denied := plan.DeniesAddress(netip.AddrPortFrom(form, t.port)); denied && (!itself || form != a || !p.checkConnection(plan, target{a.String(), t.port}).Permits()) {
			return d
		}
	}
	if p.shared() || plan.NamesAddress(address) || itself && plan.OpensAddress(address) {
		return permitted()
	}
	kind := scopeOf(a)
	if kind == public {
		mine, err := p.ownAddresses()
		if err != nil {
			kind = "which cannot be told from this machine's own"
		} else if slices.Contains(mine, embedded(a)) {
			kind = own
		}
	}
	if kind == public || kind != linkLocal && kind != reserved && p.isOwnEndpoint(t) {
		return permitted()
	}
	rule := fmt.Sprintf("resolves to %s, %s (built in)", a, kind)
	if _, ok := t.literal(); ok {
		rule = fmt.Sprintf("%s (built in)", kind)
	}
	return builtInDenial(rule, fmt.Sprintf("to allow it: network.allow = [%q]", address))
}

// isOwnEndpoint reports whether the user pointed a base URL or a package manager at t. Such a
// gateway, local model or registry is expected to have a private address.
func (p *Proxy) isOwnEndpoint(t target) bool {
	if slices.ContainsFunc(p.routes, func(r *keyRoute) bool { return r.custom && r.target.same(t) }) {
		return true
	}
	if registry, ok := p.plan().RegistryAt(t.host, int(t.port)); ok && registry.Chosen {
		return true
	}
	if projectors.IsProviderHost(t.host) {
		return false
	}
	return slices.ContainsFunc(p.plan().Hosts, func(host string) bool {
		model, err := parseAuthority(host)
		return err == nil && model == t
	})
}

func inDomain(host string, domains ...string) bool {
	return slices.ContainsFunc(domains, func(d string) bool { return host == d || strings.HasSuffix(host, "."+d) })
}

func interfaceAddresses() ([]netip.Addr, error) {
	all, err := net.InterfaceAddrs()
	var found []netip.Addr
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			found = append(found, embedded(prefix.Addr()))
		}
	}
	return found, err
}
