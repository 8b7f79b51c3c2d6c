package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// firstProxyPort is tried first in a sandbox's own network. It is below the ephemeral range, and no dev server's default.
const firstProxyPort = 28317

// networkSetup is how a sandbox's traffic gets out.
type networkSetup struct {
	// isolated is set with a network namespace, where init opens the listeners.
	isolated, filtered bool
	proxy              netip.AddrPort
	loopback           []netip.AddrPort
	env                []string
}

func loopback(port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port))
}

func (s *Sandbox) prepareNetwork() (n networkSetup, err error) {
	n = networkSetup{isolated: s.init.namespaces.Has(wire.NetworkNamespace), filtered: !s.plan.Network.Shared, loopback: s.plan.Loopback}
	s.proxy, err = egress.New(egress.Config{
		Plan: s.plan, HostEnv: s.env.With(s.needs.KeyEnv...), Keys: slices.Concat(s.needs.Keys, s.plan.Keys),
		HostLoopback: !n.isolated, RunHost: s.layout.Run.Host, RunInside: s.layout.Run.Inside, Denied: s.log.Denied,
	})
	if err != nil {
		return n, err
	}
	s.onRelease(func() error { s.proxy.Close(); return nil })
	switch {
	case n.isolated:
		port := firstProxyPort
		for slices.Contains(n.loopback, loopback(port)) || slices.Contains(s.plan.Network.Publish, port) {
			port++
		}
		n.proxy = loopback(port)
	case s.proxy.Needed():
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(loopback(0)))
		if err != nil {
			return n, fmt.Errorf("cannot start the egress proxy: %w\n  Is the loopback interface up?", err)
		}
		n.proxy = loopback(listener.Addr().(*net.TCPAddr).Port)
		go s.proxy.Serve(listener)
	}
	n.env = s.proxy.Env(n.proxy, s.paddockInside())
	return n, nil
}

// withholdKeys takes copies of the kept keys out of the plan, which the sandbox can read, and names the keys that only env.set gives.
func (s *Sandbox) withholdKeys(setup *wire.Setup) {
	if len(s.plan.Env.Set) == 0 {
		return
	}
	var names []string
	if s.agent != "" {
		names = []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY"}
	}
	for _, key := range slices.Concat(s.needs.Keys, s.plan.Keys) {
		names = append(names, key.Env)
	}
	scrub := func(text string) string { return s.proxy.Scrub([]string{text})[0] }
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if given := s.plan.Env.Set[name]; given != "" && scrub(given) == given {
			s.warnings = append(s.warnings, fmt.Sprintf("env.set puts %s inside the sandbox as written; to keep a key outside, export it for paddock instead", name))
		}
	}
	setup.Plan = []byte(scrub(string(setup.Plan)))
}

func (n networkSetup) addTo(setup *wire.Setup) {
	for _, address := range append([]netip.AddrPort{n.proxy}, n.loopback...) {
		switch {
		case !address.IsValid():
		case n.isolated:
			setup.Listen = append(setup.Listen, address.String())
		default:
			setup.Reachable = append(setup.Reachable, address.String())
			setup.Landlock.Ports = append(setup.Landlock.Ports, address.Port())
		}
	}
	// The guard judges by address, and lets the sandbox reach its own servers; Landlock can do neither.
	setup.Landlock.LimitTCP = !n.isolated && n.filtered && !setup.Filters.Broker
}

// serveNetwork accepts on the listeners that init opened inside, and publishes ports on the host.
func (s *Sandbox) serveNetwork(n networkSetup, files []*os.File) error {
	for _, file := range files {
		listener, err := net.FileListener(file)
		if err != nil {
			return err
		}
		address := listener.Addr().String()
		if address == n.proxy.String() {
			go s.proxy.Serve(listener)
			continue
		}
		go s.proxy.Relay(listener, func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		})
	}
	// Without a network namespace, a server inside is on the host's loopback already.
	if !n.isolated {
		return nil
	}
	for _, port := range s.plan.Network.Publish {
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(loopback(port)))
		if errors.Is(err, os.ErrPermission) {
			return fmt.Errorf("network.publish: %w\n  This host keeps that port for root; publish one from 1024 up", err)
		} else if err != nil {
			return fmt.Errorf("network.publish: %w\n  Stop what uses that port on the host, or publish another", err)
		}
		go s.proxy.Relay(listener, func(ctx context.Context) (net.Conn, error) { return s.dialInside(ctx, port) })
	}
	return nil
}

func (s *Sandbox) dialInside(ctx context.Context, port int) (net.Conn, error) {
	call, err := s.client.Ask(ctx, wire.Message{Dial: &wire.Dial{Port: port}})
	if err != nil {
		return nil, err
	}
	call.Forget()
	defer wire.CloseAll(call.Files)
	if len(call.Files) != 1 {
		return nil, errors.New("out of file descriptors")
	}
	return net.FileConn(call.Files[0])
}
