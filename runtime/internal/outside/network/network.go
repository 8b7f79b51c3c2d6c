// Package network joins a sandbox to the proxy, to the host's ports that it may reach, and to the ports that it publishes.
package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// firstProxyPort is tried first in a sandbox's own network. It is below the ephemeral range, and no dev server's default.
const firstProxyPort = 28317

// Network is how one sandbox's traffic gets out and in.
type Network struct {
	Proxy *egress.Proxy

	// isolated is set with a network namespace, where init opens the listeners.
	isolated bool
	// diverted is set where init leads every connection to the proxy, and resolves where it also opens a DNS port.
	diverted, resolves bool
	// address is the proxy's, as the sandbox sees it.
	address  netip.AddrPort
	loopback []netip.AddrPort
	// registryEnv makes tools ask a private registry though they have no token.
	registryEnv []string
	// published listen on the host, each for a port inside.
	published map[int]net.Listener
}

func loopback(port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port))
}

// Open makes the proxy and picks its address. The caller closes Proxy.
func Open(d *draft.Draft, namespaces wire.Namespaces, initPID int, refused func(context.Context, egress.Refusal) bool) (n *Network, err error) {
	n = &Network{published: map[int]net.Listener{}, isolated: namespaces.Has(wire.NetworkNamespace), loopback: d.Plan.Loopback}
	n.diverted = d.Plan.Enforcement().Broker && !d.Plan.Network.Shared
	n.resolves = n.diverted && n.isolated
	config := egress.Config{
		Plan: d.Plan, HostEnv: d.Site.Env, Keys: d.Plan.Keys,
		HostLoopback: !n.isolated, Diverted: n.diverted, RunHost: d.Layout.Run.Host, RunInside: d.Layout.Run.Inside, InitPID: initPID, Refused: refused,
	}
	config.Credentials, n.registryEnv = registryTokens(d)
	d.Needs.AddTo(&config)
	if n.Proxy, err = egress.New(config); err != nil {
		return nil, err
	}
	switch {
	case n.isolated:
		port := firstProxyPort
		for slices.Contains(n.loopback, loopback(port)) || slices.Contains(d.Plan.Network.Publish, port) {
			port++
		}
		n.address = loopback(port)
	case n.Proxy.Needed():
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(loopback(0)))
		if err != nil {
			n.Proxy.Close()
			return nil, fmt.Errorf("cannot start the egress proxy: %w\n  Is the loopback interface up?", err)
		}
		n.address = loopback(listener.Addr().(*net.TCPAddr).Port)
		go n.Proxy.Serve(listener)
	}
	return n, nil
}

// Env adds to an environment what points programs at the proxy.
func (n *Network) Env(env environ.Env, d *draft.Draft) environ.Env {
	return n.Proxy.Env(env.With(n.registryEnv...), n.address, d.PaddockInside())
}

// WithholdKeys takes copies of the kept keys out of the plan, which the sandbox can read, and names the keys that only env.set gives.
func (n *Network) WithholdKeys(d *draft.Draft, setup *wire.Setup) (warnings []string) {
	if len(d.Plan.Env.Set) == 0 {
		return nil
	}
	var names []string
	if d.Agent != "" {
		names = projectors.KeyVariables()
	}
	for _, key := range d.Plan.Keys {
		names = append(names, key.Env)
	}
	scrub := func(text string) string { return n.Proxy.Scrub([]string{text})[0] }
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if given := d.Plan.Env.Set[name]; given != "" && scrub(given) == given {
			warnings = append(warnings, fmt.Sprintf("env.set puts %s inside the sandbox as written; to keep a key outside, export it for paddock instead", name))
		}
	}
	setup.Plan = []byte(scrub(string(setup.Plan)))
	return warnings
}

// AddTo tells init which addresses to listen on, or to let through.
func (n *Network) AddTo(d *draft.Draft, setup *wire.Setup) error {
	if setup.Resolver = n.resolves; n.diverted {
		setup.Proxy = n.address.String()
	}
	for _, address := range append([]netip.AddrPort{n.address}, n.loopback...) {
		switch {
		case !address.IsValid():
		case n.isolated:
			setup.Listen = append(setup.Listen, address.String())
		case address != n.address && n.Proxy.Screens(address): // only by way of the proxy
		default:
			setup.Reachable = append(setup.Reachable, address.String())
			setup.Landlock.Ports = append(setup.Landlock.Ports, address.Port())
		}
	}
	return n.replaceFiles(d, setup)
}

// Serve accepts on the listeners that init opened inside.
func (n *Network) Serve(files []*os.File) error {
	if n.resolves && len(files) > 0 {
		conn, err := net.FilePacketConn(files[0])
		if err != nil {
			return err
		}
		go n.Proxy.ServeDNS(conn)
		files = files[1:]
	}
	for _, file := range files {
		listener, err := net.FileListener(file)
		if err != nil {
			return err
		}
		if listener.Addr().String() == n.address.String() {
			go n.Proxy.Serve(listener)
		} else {
			go n.Proxy.ServeLoopback(listener)
		}
	}
	return nil
}
