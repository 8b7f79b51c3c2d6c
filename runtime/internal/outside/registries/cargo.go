package registries

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/net/http/httpproxy"
)

const indexPatience = 3 * time.Second

func (p Person) cargo() (f found) {
	home := cmp.Or(p.Env.Get("CARGO_HOME"), p.Home+"/.cargo")
	var config struct {
		Source, Registries map[string]struct {
			Registry, Index string
			ReplaceWith     string `toml:"replace-with"`
		}
	}
	_ = toml.Unmarshal([]byte(cmp.Or(p.read(home+"/config"), p.read(home+"/config.toml"))), &config)
	var indexes []string
	for _, entry := range slices.Concat(slices.Collect(maps.Values(config.Source)), slices.Collect(maps.Values(config.Registries))) {
		if entry.ReplaceWith == "" {
			indexes = append(indexes, cmp.Or(entry.Registry, entry.Index))
		}
	}
	for _, entry := range p.Env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			indexes = append(indexes, value)
		}
	}
	slices.Sort(indexes)
	for _, index := range indexes {
		if index, sparse := strings.CutPrefix(index, "sparse+"); sparse {
			f.chosen = append(append(f.chosen, index), p.crateHosts(home, index)...)
		} else {
			f.git = append(f.git, index)
		}
	}
	if config.Source["crates-io"].ReplaceWith == "" {
		for _, index := range p.cargoDefault() {
			f.defaults = append(append(f.defaults, index), p.crateHosts(home, index)...)
		}
	}
	return f
}

// cargoDefault has cargo try its index through a proxy of no known kind. That fails before any
// connection is made, with the index's address: cargo has no other way to print it.
func (p Person) cargoDefault() []string {
	program := p.program("cargo")
	if program == "" {
		return nil
	}
	return p.remember("cargo"+stamps([]string{program}), func() []string {
		home, err := os.MkdirTemp("", "paddock-cargo-")
		if err != nil {
			return nil
		}
		defer os.RemoveAll(home)
		output, _ := run(p.toolEnv().With("CARGO_HOME="+home, "CARGO_HTTP_PROXY=none://none", "CARGO_NET_RETRY=0"), program, "search", "x")
		return slices.DeleteFunc(urlsIn(output), func(url string) bool { return !strings.HasSuffix(url, "/config.json") })
	})
}

// crateHosts finds where an index keeps its crates. Its config.json says, of which cargo has a copy once it has used it.
func (p Person) crateHosts(cargoHome, index string) (urls []string) {
	u, err := url.Parse(index)
	if err != nil || publicPart(index) == "" {
		return nil
	}
	copies, _ := filepath.Glob(filepath.Join(cargoHome, "registry/index", u.Hostname()+"-"+strings.Repeat("[0-9a-f]", 16), "config.json"))
	for _, path := range copies {
		urls = append(urls, downloadsOf([]byte(p.read(path)))...)
	}
	if len(urls) > 0 {
		return urls
	}
	return p.remember("crates "+index, func() []string { return downloadsOf(p.fetch(u.JoinPath("config.json"))) })
}

func downloadsOf(indexConfig []byte) []string {
	var config struct{ DL string }
	if json.Unmarshal(indexConfig, &config) != nil || config.DL == "" {
		return nil
	}
	return []string{config.DL}
}

// fetch gets a small file as the person's own tools would, or nothing.
func (p Person) fetch(u *url.URL) []byte {
	get := func(name string) string { return cmp.Or(p.Env.Get(name), p.Env.Get(strings.ToLower(name))) }
	proxy := (&httpproxy.Config{HTTPProxy: get("HTTP_PROXY"), HTTPSProxy: get("HTTPS_PROXY"), NoProxy: get("NO_PROXY")}).ProxyFunc()
	ctx, cancel := context.WithTimeout(context.Background(), indexPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil
	}
	transport := &http.Transport{DisableKeepAlives: true, Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(io.LimitReader(response.Body, maxSettings))
	return content
}
