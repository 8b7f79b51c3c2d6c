package registries

import (
	"cmp"
	"encoding/base64"
	"html"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/policy"
)

// Token is a credential that one of the person's tools sends to a private registry.
type Token struct {
	// URL is the place at and below which it is sent. It holds no credential.
	URL string
	// Authorization is the whole header.
	Authorization string
	// Inside are variables without which the tool would not even ask.
	Inside []string
}

// Tokens returns the credentials that the person's settings hold for these registries. Each keeps to
// its registry's path, since the same host and token may also serve the person's source code.
func (p Person) Tokens(known []policy.Registry) []Token {
	return placed(slices.Concat(p.npmTokens(known), p.yarnTokens(known), p.cargoTokens(), p.mavenTokens(), p.uvTokens(), p.bundlerTokens(known), p.urlTokens()), known)
}

// placed keeps the first token for each place on a known registry.
func placed(found []Token, known []policy.Registry) (tokens []Token) {
	for _, t := range found {
		origin := publicPart(t.URL)
		u, err := url.Parse(strings.TrimPrefix(t.URL, "sparse+"))
		if err != nil || t.Authorization == "" || !slices.ContainsFunc(known, func(r policy.Registry) bool { return r.URL == origin }) {
			continue
		}
		t.URL = origin + strings.TrimRight(u.EscapedPath(), "/")
		if !slices.ContainsFunc(tokens, func(held Token) bool { return held.URL == t.URL }) {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func basic(user, password string) string {
	if user == "" && password == "" {
		return ""
	}
	return scheme("Basic", base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

func scheme(name, credential string) string {
	if credential = strings.TrimSpace(credential); credential == "" {
		return ""
	}
	return name + " " + credential
}

// withScheme completes //host/path. It gives plain HTTP only if that is how the registry is named.
func withScheme(place string, known []policy.Registry) string {
	plain := publicPart("http:" + place)
	if slices.ContainsFunc(known, func(r policy.Registry) bool { return r.URL == plain }) {
		return "http:" + place
	}
	return "https:" + place
}

// npmTokens reads lines such as //host/path/:_authToken=TOKEN.
func (p Person) npmTokens(known []policy.Registry) (tokens []Token) {
	values := p.values("/etc/npmrc", p.npmVariable("globalconfig"), p.config("pnpm/rc"), cmp.Or(p.npmVariable("userconfig"), p.Home+"/.npmrc"))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		place, _, ok := strings.Cut(key, ":_")
		if !ok || !strings.HasPrefix(place, "//") {
			continue
		}
		get := func(name string) string { return p.expandNpm(values[place+":"+name]) }
		password, _ := base64.StdEncoding.DecodeString(get("_password")) // npm would send what decodes, too
		tokens = append(tokens, Token{URL: withScheme(p.expandNpm(place), known),
			Authorization: cmp.Or(scheme("Bearer", get("_authToken")), scheme("Basic", get("_auth")), basic(get("username"), string(password)))})
	}
	return tokens
}

// expandNpm leaves a dollar sign without braces alone, as a token may hold one.
func (p Person) expandNpm(text string) string {
	before, rest, _ := strings.Cut(text, "${")
	name, after, ok := strings.Cut(rest, "}")
	if !ok {
		return text
	}
	name, fallback, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(name, "env."), "?"), "-")
	return before + cmp.Or(p.Env.Get(strings.TrimSuffix(name, ":")), fallback) + p.expandNpm(after)
}

// yarnTokens reads .yarnrc.yml, where a token stands beside its registry or below that registry's name.
func (p Person) yarnTokens(known []policy.Registry) (tokens []Token) {
	type block struct {
		indent int
		name   string
		values map[string]string
	}
	top := &block{indent: -1, values: map[string]string{}}
	blocks, open := []*block{top}, []*block{top}
	for line := range strings.Lines(p.read(p.Home + "/.yarnrc.yml")) {
		text := strings.TrimSpace(line)
		if text == "" || text[0] == '#' {
			continue
		}
		indent := len(line) - len(strings.TrimLeft(line, " "))
		open = slices.DeleteFunc(open, func(b *block) bool { return b.indent >= indent })
		if name, ok := strings.CutSuffix(text, ":"); ok {
			inner := &block{indent, strings.Trim(name, `"'`), map[string]string{}}
			blocks, open = append(blocks, inner), append(open, inner)
		} else if key, value, ok := strings.Cut(text, ": "); ok {
			open[len(open)-1].values[key] = p.expandNpm(strings.Trim(strings.TrimSpace(value), `"'`))
		}
	}
	for _, b := range blocks {
		place := cmp.Or(b.values["npmRegistryServer"], b.name)
		if strings.HasPrefix(place, "//") {
			place = withScheme(place, known)
		}
		ident := scheme("Basic", b.values["npmAuthIdent"])
		if user, password, ok := strings.Cut(b.values["npmAuthIdent"], ":"); ok {
			ident = basic(user, password)
		}
		tokens = append(tokens, Token{URL: place, Authorization: cmp.Or(scheme("Bearer", b.values["npmAuthToken"]), ident)})
	}
	return tokens
}

func variableName(name string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(name))
}

func (p Person) cargoTokens() (tokens []Token) {
	home := cmp.Or(p.Env.Get("CARGO_HOME"), p.Home+"/.cargo")
	indexes, secrets := map[string]string{}, map[string]string{}
	for _, name := range []string{"config.toml", "config", "credentials.toml", "credentials"} {
		var file struct {
			Registries map[string]struct{ Index, Token string }
		}
		_ = toml.Unmarshal([]byte(p.read(home+"/"+name)), &file) // cargo itself reports a bad file
		for name, r := range file.Registries {
			name = variableName(name)
			indexes[name], secrets[name] = cmp.Or(r.Index, indexes[name]), cmp.Or(r.Token, secrets[name])
		}
	}
	for _, entry := range p.Env {
		name, value, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(name, "CARGO_REGISTRIES_"); ok && strings.HasSuffix(name, "_INDEX") {
			indexes[strings.TrimSuffix(name, "_INDEX")] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		prefix := "CARGO_REGISTRIES_" + name
		tokens = append(tokens, Token{URL: withFiles(indexes[name]), Authorization: cmp.Or(p.Env.Get(prefix+"_TOKEN"), secrets[name]),
			Inside: []string{prefix + "_TOKEN=added-by-paddock", prefix + "_CREDENTIAL_PROVIDER=cargo:token"}})
	}
	return tokens
}

// withFiles widens the URL of an index to the folder in which its files lie beside it.
func withFiles(index string) string {
	index = strings.TrimRight(index, "/")
	if last := path.Base(index); slices.Contains([]string{"simple", "+simple", "index"}, last) && strings.Count(index, "/") > 2 {
		return strings.TrimSuffix(index, last)
	}
	return index
}

// mavenTokens joins servers to mirrors and repositories by id. An encrypted password is left out.
func (p Person) mavenTokens() (tokens []Token) {
	settings := p.read(p.Home + "/.m2/settings.xml")
	first := func(block, name string) string {
		return p.expandNpm(html.UnescapeString(strings.TrimSpace(append(xmlElements(block, name), "")[0])))
	}
	logins := map[string]string{}
	for _, server := range xmlElements(settings, "server") {
		if password := first(server, "password"); !strings.HasPrefix(password, "{") {
			logins[first(server, "id")] = basic(first(server, "username"), password)
		}
	}
	for _, block := range xmlElements(settings, "mirror|repository|pluginRepository") {
		tokens = append(tokens, Token{URL: first(block, "url"), Authorization: logins[first(block, "id")]})
	}
	return tokens
}

func (p Person) uvTokens() (tokens []Token) {
	var settings struct{ Index []struct{ Name, URL string } }
	_ = toml.Unmarshal([]byte(p.read(cmp.Or(p.Env.Get("UV_CONFIG_FILE"), p.config("uv/uv.toml")))), &settings) // uv itself reports a bad file
	for _, index := range settings.Index {
		prefix := "UV_INDEX_" + variableName(index.Name)
		tokens = append(tokens, Token{URL: withFiles(index.URL), Authorization: basic(p.Env.Get(prefix+"_USERNAME"), p.Env.Get(prefix+"_PASSWORD"))})
	}
	return tokens
}

// bundlerTokens reads settings that are named after a gem source's host.
func (p Person) bundlerTokens(known []policy.Registry) (tokens []Token) {
	config := p.read(p.Home + "/.bundle/config")
	for _, r := range known {
		u, err := url.Parse(r.URL)
		if err != nil || r.Tool != "gem" {
			continue
		}
		name := "BUNDLE_" + strings.ToUpper(strings.NewReplacer(".", "__", "-", "___").Replace(u.Hostname()))
		_, rest, _ := strings.Cut(config, "\n"+name+": ")
		line, _, _ := strings.Cut(rest, "\n")
		user, password, _ := strings.Cut(cmp.Or(p.Env.Get(name), strings.Trim(line, "\"' \r")), ":")
		tokens = append(tokens, Token{URL: r.URL, Authorization: basic(user, password)})
	}
	return tokens
}

// urlTokens finds logins in the registries' own URLs, and for the tools that read it, in .netrc.
func (p Person) urlTokens() (tokens []Token) {
	netrc := p.read(cmp.Or(p.Env.Get("NETRC"), p.Home+"/.netrc"))
	readsNetrc := slices.Concat(p.python().chosen, p.golang().chosen)
	for _, text := range slices.Concat(readsNetrc, p.npm().chosen, p.yarn().chosen, p.gem().chosen) {
		u, err := url.Parse(text)
		if err != nil {
			continue
		}
		password, hasPassword := u.User.Password()
		login := basic(u.User.Username(), password)
		if !hasPassword && slices.Contains(readsNetrc, text) {
			login = cmp.Or(netrcLogin(netrc, u.Hostname()), login)
		}
		tokens = append(tokens, Token{URL: withFiles(text), Authorization: login})
	}
	return tokens
}

// netrcLogin leaves out the default entry, which is meant for no host in particular.
func netrcLogin(netrc, host string) string {
	var words []string
	for line := range strings.Lines(netrc) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	entry := map[string]string{}
	for ; len(words) > 1 && words[0] != "default"; words = words[2:] {
		if words[0] == "machine" {
			if strings.EqualFold(entry["machine"], host) {
				break
			}
			clear(entry)
		}
		entry[words[0]] = strings.Trim(words[1], `"`)
	}
	if !strings.EqualFold(entry["machine"], host) {
		return ""
	}
	return basic(entry["login"], entry["password"])
}
