package egress

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/paddock-sandbox/paddock/policy"
)

// keyRoute is a loopback base URL that leads to one upstream.
type keyRoute struct {
	variable string // holds the base URL inside
	upstream *url.URL
	target   target
	custom   bool // the user's own base URL chose the upstream
	keys     []key
}

type key struct {
	variable, real, standIn, header string
}

// prefix is where the route lives on the proxy's port.
func (r *keyRoute) prefix() string { return "/key/" + r.variable }

func newKeyRoutes(wanted []policy.Key, env []string) ([]*keyRoute, error) {
	var routes []*keyRoute
	standIns := map[string]string{}
	for _, k := range wanted {
		secret := getenv(env, k.Env)
		if secret == "" {
			continue
		}
		if !httpguts.ValidHeaderFieldValue(secret) {
			return nil, fmt.Errorf("%s holds a control character, so it cannot be sent in a header; set it to the key alone", k.Env)
		}
		route, err := newKeyRoute(k, env)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(routes, func(r *keyRoute) bool { return r.variable == route.variable }); i < 0 {
			routes = append(routes, route)
		} else if routes[i].target == route.target {
			route = routes[i]
		} else {
			return nil, fmt.Errorf("%s would lead to both %s and %s; give each host its own base URL variable", route.variable, routes[i].target, route.target)
		}
		if standIns[k.Env] == "" {
			standIns[k.Env] = newStandIn(secret)
		}
		route.keys = append(route.keys, key{k.Env, secret, standIns[k.Env], k.Header})
	}
	return routes, nil
}

// ReroutedKeys lists, as host:port, where base URLs in env would send keys in place of their own hosts.
func ReroutedKeys(keys []policy.Key, env []string) (addresses []string, err error) {
	routes, err := newKeyRoutes(keys, env)
	for _, route := range routes {
		if route.custom {
			addresses = append(addresses, route.target.String())
		}
	}
	return addresses, err
}

func newKeyRoute(k policy.Key, env []string) (*keyRoute, error) {
	r := &keyRoute{variable: cmp.Or(k.BaseURLEnv, k.Env+"_URL")}
	base := getenv(env, r.variable)
	r.custom = base != ""
	u, err := url.Parse(cmp.Or(base, "https://"+k.Host+k.Path))
	if err == nil {
		r.target, err = parseTarget(u.Hostname(), portOf(u))
	}
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		if r.custom {
			return nil, fmt.Errorf("%s is not an http or https URL, so %s has nowhere to go; correct or unset it", r.variable, k.Env)
		}
		return nil, fmt.Errorf("the host of key %s, %q, is not one host name", k.Env, k.Host)
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	r.upstream = u
	return r, nil
}

// newStandIn keeps a well-known prefix, by which clients tell kinds of key apart.
func newStandIn(secret string) string {
	standIn := "paddock-" + rand.Text()
	for _, prefix := range []string{"sk-ant-api03-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-"} {
		if strings.HasPrefix(secret, prefix) {
			return prefix + standIn
		}
	}
	return standIn
}

// redeem swaps stand-ins for real keys and returns the forms that it sent.
// Only a whole credential counts: anywhere else, a server might store the key
// or quote it.
func (r *keyRoute) redeem(h http.Header) (sent redactor, ok bool) {
	for _, k := range r.keys {
		sent = sent.with(k.real)
		for _, name := range []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Private-Token", k.header} {
			value := h.Get(name)
			scheme, credential, _ := strings.Cut(value, " ")
			switch {
			case value == k.standIn:
				h.Set(name, k.real)
			case credential == k.standIn:
				h.Set(name, scheme+" "+k.real)
			case strings.EqualFold(scheme, "Basic"):
				login, found := k.redeemBasic(credential)
				if !found {
					continue
				}
				h.Set(name, "Basic "+login)
				sent = sent.with(login)
			default:
				continue
			}
			ok = true
		}
	}
	if ok && r.upstream.User != nil && h.Get("Authorization") == "" {
		h.Set("Authorization", "Basic "+basicCredentials(r.upstream.User))
		sent = append(sent, loginSecrets(r.upstream)...)
	}
	return sent, ok
}

func (k key) redeemBasic(credential string) (string, bool) {
	decoded, _ := base64.StdEncoding.DecodeString(credential)
	switch user, password, _ := strings.Cut(string(decoded), ":"); k.standIn {
	case password:
		return basicCredentials(url.UserPassword(user, k.real)), true
	case user:
		return basicCredentials(url.UserPassword(k.real, password)), true
	}
	return "", false
}

// covers reports whether path stays under the base URL. On a gateway that many
// customers share, another path is another recipient.
func (r *keyRoute) covers(path string) bool {
	for _, segment := range strings.FieldsFunc(path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' }) {
		if again, _ := url.PathUnescape(segment); segment == ".." || again == ".." || strings.Contains(again, "../") {
			return false
		}
	}
	return strings.HasPrefix(path+"/", r.upstream.Path+"/")
}

func (p *Proxy) serveKey(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(p.routes, func(route *keyRoute) bool {
		return strings.HasPrefix(r.URL.EscapedPath()+"/", route.prefix()+"/")
	})
	if i < 0 {
		answer(w, http.StatusNotFound, "this is the sandbox's proxy, and that path is no key's base URL")
		return
	}
	route := p.routes[i]
	path := &url.URL{
		Path:     strings.TrimPrefix(r.URL.Path, route.prefix()),
		RawPath:  strings.TrimPrefix(r.URL.RawPath, route.prefix()),
		RawQuery: strings.Trim(route.upstream.RawQuery+"&"+r.URL.RawQuery, "&"),
	}
	r = r.Clone(r.Context())
	sent, redeemed := route.redeem(r.Header)
	decide := func() policy.Decision { return p.checkKeyRequest(route, path.Path, redeemed) }
	if err := p.judge(r.Context(), route.target.String(), decide); err != nil {
		fail(w, err)
		return
	}
	// The answer is searched for the key, so it has to come uncompressed.
	r.Header.Set("Accept-Encoding", "identity")
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		r.Header.Del("Upgrade")
	}
	p.forward(w, r, exchange{scheme: route.upstream.Scheme, target: route.target, path: path, secrets: sent, inspect: route.inspect})
}

// checkKeyRequest lets the stand-in open its host. A request without it, such
// as one that uses a subscription login, needs the host to be allowed anyway.
func (p *Proxy) checkKeyRequest(route *keyRoute, path string, redeemed bool) policy.Decision {
	t := route.target
	d := p.plan().CheckNet(t.host, int(t.port))
	if written := d.File != ""; written && !d.Permits() {
		return d
	}
	if !route.covers(path) {
		return builtInDenial("the path leaves $"+route.variable+" (built in)", "")
	}
	if !redeemed && !d.Permits() {
		d.Rule = "no credential header holds $" + route.keys[0].variable
		return d
	}
	return permitted()
}

// inspect makes a response searchable, and points a redirect that stays under
// the base URL back at the route. The client follows any other by itself, with
// only the stand-in to give.
func (r *keyRoute) inspect(response *http.Response) error {
	if to, err := response.Location(); err == nil {
		from := response.Request.URL
		if to.Scheme == from.Scheme && to.Host == from.Host && r.covers(to.Path) {
			response.Header.Set("Location", r.prefix()+to.RequestURI())
		}
	}
	return decompress(response)
}
