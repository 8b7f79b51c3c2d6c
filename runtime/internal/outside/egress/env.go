package egress

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
)

const (
	// proxyVariable holds the proxy's address inside, for SOCKS5 clients and ssh.
	proxyVariable = "PADDOCK_PROXY"
	// connectVerb is the hidden verb that ssh runs as its ProxyCommand.
	connectVerb = "__connect"
)

// javaOptions is read by every Java, whatever starts it.
const javaOptions = "JAVA_TOOL_OPTIONS"

// Env adds to a command's environment what leads its programs to the proxy, and makes them trust it.
func (p *Proxy) Env(env environ.Env, proxy netip.AddrPort, paddockInside string) environ.Env {
	base := "http://" + proxy.String()
	if !p.shared() {
		// ALL_PROXY is not a socks5 URL, on which Python's httpx fails at once.
		env = setAll(env, base, "HTTP_PROXY", "ALL_PROXY", "http_proxy", "all_proxy").Set(proxyVariable, proxy.String())
		if _, chosen := p.plan().Env.Set["GIT_SSH_COMMAND"]; !chosen {
			env = env.Set("GIT_SSH_COMMAND", sshCommand(paddockInside))
		}
	}
	// On a shared network HTTPS still passes the proxy, if that has keys to add.
	if !p.shared() || p.authority != nil {
		env = setAll(env, base, "HTTPS_PROXY", "https_proxy").Set("NODE_USE_ENV_PROXY", "1")
		env = setAll(env, "localhost,127.0.0.1,::1", "NO_PROXY", "no_proxy")
	}
	for _, route := range p.routes {
		if route.variable != "" {
			env = env.Set(route.variable, base+route.prefix()+route.upstream.EscapedPath())
		}
		for _, k := range route.keys {
			if k.variable != "" {
				env = env.Set(k.variable, k.StandIn)
			}
		}
	}
	return p.addSettings(p.bundle.addTo(env), proxy)
}

func setAll(env environ.Env, value string, names ...string) environ.Env {
	for _, name := range names {
		env = env.Set(name, value)
	}
	return env
}

// addOptions puts options after those that a variable has already.
func addOptions(env environ.Env, variable string, options ...string) environ.Env {
	return env.Set(variable, strings.TrimSpace(env.Get(variable)+" "+strings.Join(options, " ")))
}

// quoteOption keeps a path with spaces in one piece, for Java and for Node.
func quoteOption(option string) string {
	if strings.ContainsAny(option, " \t'") {
		return `"` + option + `"`
	}
	return option
}

// Scrub deals with the copies of secrets in other variables and in arguments.
// Real keys become their stand-ins, and the company proxy's login is removed,
// unless the network is shared and the command has to log in by itself.
func (p *Proxy) Scrub(values []string) []string {
	values = slices.Clone(values)
	replace := func(secret, with string) {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, secret, with)
		}
	}
	if !p.shared() {
		for _, login := range p.company.logins {
			replace(login, "")
		}
	}
	for _, route := range p.routes {
		for _, k := range route.keys {
			if len(k.real) >= shortestSecret {
				replace(k.real, k.StandIn)
			}
		}
	}
	return values
}

// sshCommand reads no config file, since ssh rejects root's when a user
// namespace shows them as nobody's. It also names the private HOME, since ssh
// would look for the one in /etc/passwd.
func sshCommand(paddock string) string {
	connect := shellQuote(strings.ReplaceAll(paddock, "%", "%%")) + " " + connectVerb + " '%h' %p"
	return "ssh -F /dev/null -o " + shellQuote("ProxyCommand="+connect) +
		` -o 'UserKnownHostsFile=${HOME}/.ssh_known_hosts' -o StrictHostKeyChecking=accept-new`
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
