package network

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// resolverSettings has no search domains, which would turn one refused name into several. Its long
// timeout is for a lookup that waits for the person; otherwise the answer comes at once.
const resolverSettings = "nameserver 127.0.0.1\nsearch .\noptions timeout:30\n"

// replaceFiles shows the sandbox its own resolv.conf and roots in place of the system's.
func (n *Network) replaceFiles(d *draft.Draft, setup *wire.Setup) error {
	replace := mountOver
	switch e := d.Plan.Enforcement(); {
	case e.Lookups:
		replace = redirect
	case !e.Mounts:
		return nil
	}
	if path, replacement := n.Proxy.SystemRoots(); path != "" {
		replace(setup, path, replacement)
	}
	if !n.diverted {
		return nil
	}
	settings := filepath.Join(d.Layout.Run.Host, "resolv.conf")
	text := resolverSettings
	if !n.resolves {
		text += "options use-vc\n" // on the host's network init can lead only TCP to the resolver
	}
	if err := os.WriteFile(settings, []byte(text), 0o644); err != nil {
		return fmt.Errorf("writing the sandbox's resolv.conf: %w", err)
	}
	// Where there is no such file, resolvers ask the same address by default.
	replace(setup, "/etc/resolv.conf", settings)
	return nil
}

// redirect has init open source in the place of a file, where nothing can be mounted.
func redirect(setup *wire.Setup, name, source string) {
	setup.Redirects = append(setup.Redirects, wire.Redirect{From: name, To: source, File: true})
}

// mountOver mounts source over a file that the sandbox would see read-only. A file with a mount of
// its own loses that, so the host cannot uncover it by saving it anew.
func mountOver(setup *wire.Setup, name, source string) {
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return
	}
	for i, m := range slices.Backward(setup.Mounts) {
		switch {
		case !abspath.Within(m.Path, path):
			continue
		case m.Kind != wire.Bind || m.Write:
		case m.Path == path:
			setup.Mounts[i].Source = source
		default:
			setup.Mounts = append(setup.Mounts, wire.Mount{Path: path, Source: source})
		}
		return
	}
}
