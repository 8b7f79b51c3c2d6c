package starter

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/policy"
)

const maxSettingsSize = 1 << 20

// settings reads the user's own package-manager settings. Each method returns registry URLs.
type settings struct {
	getenv  func(string) string
	project string
}

func (s settings) home(name string) string { return filepath.Join(s.getenv("HOME"), name) }

func (s settings) config(name string) string {
	return filepath.Join(cmp.Or(s.getenv("XDG_CONFIG_HOME"), s.home(".config")), name)
}

// read gives nothing for a file that is missing, odd, or the project's rather than the user's.
func (s settings) read(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(resolved) || strings.HasPrefix(resolved, s.project+"/") {
		return ""
	}
	if info, err := os.Stat(resolved); err != nil || !info.Mode().IsRegular() || info.Size() > maxSettingsSize {
		return ""
	}
	text, _ := os.ReadFile(resolved)
	return strings.TrimPrefix(string(text), "\ufeff")
}

// values reads key=value files, with later files winning. An indented line without a key of its own
// continues the value before it.
func (s settings) values(paths ...string) map[string]string {
	values := map[string]string{}
	for _, path := range paths {
		last := ""
		for line := range strings.Lines(s.read(path)) {
			text := strings.TrimSpace(line)
			key, value, ok := strings.Cut(text, "=")
			switch {
			case text == "" || text[0] == '#' || text[0] == ';':
			case (line[0] == ' ' || line[0] == '\t') && (!ok || strings.Contains(key, "://")):
				values[last] += " " + text
			case ok:
				last = strings.TrimSpace(key)
				values[last] = strings.Trim(strings.TrimSpace(value), `"'`)
			}
		}
	}
	return values
}

func (s settings) npm() []string {
	variable := func(name string) string {
		return cmp.Or(s.getenv("npm_config_"+name), s.getenv("NPM_CONFIG_"+strings.ToUpper(name)))
	}
	values := s.values(cmp.Or(variable("userconfig"), s.home(".npmrc")))
	urls := []string{cmp.Or(variable("registry"), values["registry"])}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry") {
			urls = append(urls, values[key])
		}
	}
	return urls
}

// golang falls back on the go.env of the Go on PATH, which holds that toolchain's defaults.
func (s settings) golang() []string {
	root := s.getenv("GOROOT")
	for _, dir := range filepath.SplitList(s.getenv("PATH")) {
		if program, err := filepath.EvalSymlinks(filepath.Join(dir, "go")); err == nil && root == "" {
			root = filepath.Dir(filepath.Dir(program))
		}
	}
	values := s.values(filepath.Join(root, "go.env"), cmp.Or(s.getenv("GOENV"), s.config("go/env")))
	urls := strings.FieldsFunc(cmp.Or(s.getenv("GOPROXY"), values["GOPROXY"]), func(r rune) bool { return r == ',' || r == '|' })
	// GOSUMDB is a name, perhaps with +key, and then perhaps a URL.
	if words := strings.Fields(cmp.Or(s.getenv("GOSUMDB"), values["GOSUMDB"])); len(words) > 1 {
		urls = append(urls, words[1])
	} else if len(words) == 1 {
		name, _, _ := strings.Cut(words[0], "+")
		urls = append(urls, name)
	}
	for i, text := range urls {
		if !strings.Contains(text, "://") && strings.Contains(text, ".") {
			urls[i] = "https://" + text
		}
	}
	return urls
}

func (s settings) pip() []string {
	values := s.values("/etc/pip.conf", s.home(".pip/pip.conf"), s.config("pip/pip.conf"), s.getenv("PIP_CONFIG_FILE"))
	return strings.Fields(cmp.Or(s.getenv("PIP_INDEX_URL"), values["index-url"], values["index_url"]) + " " +
		cmp.Or(s.getenv("PIP_EXTRA_INDEX_URL"), values["extra-index-url"], values["extra_index_url"]))
}

func (s settings) cargo() []string {
	dir := cmp.Or(s.getenv("CARGO_HOME"), s.home(".cargo"))
	var config struct {
		Source, Registries map[string]struct{ Registry, Index string }
	}
	if toml.Unmarshal([]byte(cmp.Or(s.read(dir+"/config"), s.read(dir+"/config.toml"))), &config) != nil {
		return nil
	}
	var urls []string
	for _, source := range config.Source {
		urls = append(urls, source.Registry)
	}
	for _, registry := range config.Registries {
		urls = append(urls, registry.Index)
	}
	slices.Sort(urls)
	return urls
}

// hostsOf keeps only the host and port of each URL: the rest may hold a credential.
func hostsOf(urls []string) []string {
	var hosts []string
	for _, text := range urls {
		scheme, rest, _ := strings.Cut(strings.TrimPrefix(text, "sparse+"), "://")
		// An unescaped password can hold a slash, and would then pass for the host.
		if slash, at := strings.Index(rest, "/"), strings.LastIndex(rest, "@"); at >= 0 && (slash < 0 || at < slash) {
			rest = rest[at+1:]
		} else if at > 0 && rest[at-1] != '/' {
			continue
		}
		u, err := url.Parse(scheme + "://" + rest)
		port := map[string]string{"https": "443", "http": "80"}[strings.ToLower(scheme)]
		if err != nil || port == "" || strings.ContainsAny(u.Host, "*!") {
			continue
		}
		// The loopback needs its port, even the usual one.
		for _, host := range []string{u.Host, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))} {
			if _, err := policy.Parse("", fmt.Appendf(nil, "network.allow = %q", host)); err == nil {
				hosts = append(hosts, host)
				break
			}
		}
	}
	return hosts
}
