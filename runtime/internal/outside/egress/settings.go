package egress

import (
	_ "embed"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"

	"github.com/paddock-sandbox/paddock/internal/environ"
)

const fetchName = "fetch.cjs"

// fetchScript leads fetch to the proxy in the versions of Node that have no setting for it.
//
//go:embed fetch.cjs
var fetchScript []byte

// needsSettings reports whether programs that ignore HTTPS_PROXY have to be told of the proxy in
// their own words, because init cannot divert their connections.
func (p *Proxy) needsSettings() bool {
	return !p.config.Diverted && (!p.shared() || p.authority != nil)
}

func (p *Proxy) writeSettings() error {
	if !p.needsSettings() || p.config.RunHost == "" {
		return nil
	}
	if err := os.WriteFile(filepath.Join(p.config.RunHost, fetchName), fetchScript, 0o644); err != nil {
		return fmt.Errorf("writing Node's proxy settings: %w", err)
	}
	return nil
}

// addSettings serves the programs that ignore HTTPS_PROXY.
func (p *Proxy) addSettings(env environ.Env, proxy netip.AddrPort) environ.Env {
	if p.config.Diverted && p.config.HostLoopback {
		// The host's resolv.conf applies, and there is no UDP. These make glibc ask over TCP, which
		// init diverts, and keep it from trying each name with the host's search domains.
		return addOptions(env, "RES_OPTIONS", "use-vc").Set("LOCALDOMAIN", ".")
	}
	if !p.needsSettings() {
		return env
	}
	for _, scheme := range []string{"https", "http"} {
		if scheme == "https" || !p.shared() {
			env = addOptions(env, javaOptions, "-D"+scheme+".proxyHost="+proxy.Addr().String(), "-D"+scheme+".proxyPort="+strconv.Itoa(int(proxy.Port())))
		}
	}
	return addOptions(env, "NODE_OPTIONS", quoteOption("--require="+filepath.Join(p.config.RunInside, fetchName)))
}
