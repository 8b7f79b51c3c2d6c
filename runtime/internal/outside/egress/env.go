package egress

import (
	"net/netip"
	"slices"
	"strings"
)

const (
	// proxyVariable holds the proxy's address inside, for SOCKS5 clients and ssh.
	proxyVariable = "PADDOCK_PROXY"
	// connectVerb is the hidden verb that ssh runs as its ProxyCommand.
	connectVerb = "__connect"
)

// Env returns the variables that lead the sandbox's programs to the proxy.
// They are applied after all others.
func (p *Proxy) Env(proxy netip.AddrPort, paddockInside string) []string {
	var env []string
	set := func(value string, names ...string) {
		for _, name := range names {
			env = append(env, name+"="+value)
		}
	}
	base := "http://" + proxy.String()
	if !p.shared() {
		// ALL_PROXY is not a socks5 URL, on which Python's httpx fails at once.
		set(base, "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
		set("localhost,127.0.0.1,::1", "NO_PROXY", "no_proxy")
		set("1", "NODE_USE_ENV_PROXY")
		set(proxy.String(), proxyVariable)
		if _, chosen := p.plan().Env.Set["GIT_SSH_COMMAND"]; !chosen {
			set(sshCommand(paddockInside), "GIT_SSH_COMMAND")
		}
	}
	if p.trust.bundle != "" {
		set(p.trust.bundle, "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
			"GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE")
	}
	for _, route := range p.routes {
		set(base+route.prefix()+route.upstream.EscapedPath(), route.variable)
		for _, k := range route.keys {
			if entry := k.variable + "=" + k.standIn; !slices.Contains(env, entry) {
				env = append(env, entry)
			}
		}
	}
	return env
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
				replace(k.real, k.standIn)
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
