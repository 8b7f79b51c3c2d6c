package egress

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/paddock-sandbox/paddock/policy"
)

// place is a base URL.
type place struct {
	upstream *url.URL
	target   target
}

func parsePlace(text string) (place, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return place{}, false
	}
	t, err := parseTarget(u.Hostname(), portOf(u))
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	return place{u, t}, err == nil
}

func (at place) serves(scheme string, t target) bool {
	return at.upstream.Scheme == scheme && at.target.same(t)
}

// covers reports whether a decoded path stays under the base URL. On a gateway that many
// customers share, another path is another recipient.
func (at place) covers(path string) bool {
	for _, segment := range strings.FieldsFunc(path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' }) {
		if again, _ := url.PathUnescape(segment); segment == ".." || again == ".." || strings.Contains(again, "../") {
			return false
		}
	}
	return strings.HasPrefix(path+"/", at.upstream.Path+"/")
}

// mayCover reports whether a server might take a decoded path for one under the base URL.
func (at place) mayCover(sent string) bool {
	for {
		again, err := url.PathUnescape(sent)
		if err != nil || again == sent {
			break
		}
		sent = again
	}
	segments := strings.Split(strings.ReplaceAll(strings.ToLower(sent), `\`, "/"), "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.HasPrefix(path.Join("/", strings.Join(segments, "/")), strings.ToLower(at.upstream.Path))
}

// keyRoute is a place and the keys that may go there.
type keyRoute struct {
	place
	variable string // holds a base URL on the proxy's own port, or is ""
	custom   bool   // the user's own base URL chose the upstream
	keys     []key
}

type key struct {
	Credential
	// variable is set for a key that came from the host's environment, and real for any that never changes.
	variable, real string
}

// prefix is where the route lives on the proxy's port.
func (r *keyRoute) prefix() string { return "/key/" + r.variable }

func newKeyRoutes(keys []policy.Key, credentials []Credential, env []string) ([]*keyRoute, error) {
	var routes []*keyRoute
	add := func(route *keyRoute, k key) error {
		i := slices.IndexFunc(routes, func(r *keyRoute) bool { return r.variable != "" && r.variable == route.variable })
		switch {
		case i < 0:
			routes = append(routes, route)
		case routes[i].target == route.target:
			route = routes[i]
		default:
			return fmt.Errorf("%s would lead to both %s and %s; give each host its own base URL variable", route.variable, routes[i].target, route.target)
		}
		route.keys = append(route.keys, k)
		return nil
	}
	standIns := map[string]string{}
	for _, k := range keys {
		secret := getenv(env, k.Env)
		if secret == "" {
			continue
		}
		if !httpguts.ValidHeaderFieldValue(secret) {
			return nil, fmt.Errorf("%s holds a control character, so it cannot be sent in a header; set it to the key alone", k.Env)
		}
		standIns[k.Env] = cmp.Or(standIns[k.Env], NewStandIn(secret))
		route, err := newKeyRoute(k, env)
		if err == nil {
			err = add(route, key{Credential{Name: "$" + k.Env, StandIn: standIns[k.Env], Header: k.Header, Secret: Fixed(secret)}, k.Env, secret})
		}
		if err != nil {
			return nil, err
		}
	}
	for _, c := range credentials {
		at, ok := parsePlace(c.URL)
		if !ok {
			return nil, fmt.Errorf("the address for %s is not an http or https URL; correct it in the settings that name it", c.Name)
		}
		if err := add(&keyRoute{place: at, variable: c.BaseURLEnv, custom: c.BaseURLEnv != ""}, key{Credential: c, real: c.Known}); err != nil {
			return nil, err
		}
	}
	return routes, nil
}

// ReroutedKeys lists, as host:port, where base URLs in env would send keys in place of their own hosts.
func ReroutedKeys(keys []policy.Key, env []string) (addresses []string, err error) {
	routes, err := newKeyRoutes(keys, nil, env)
	for _, route := range routes {
		if route.custom {
			addresses = append(addresses, route.target.String())
		}
	}
	return addresses, err
}

func newKeyRoute(k policy.Key, env []string) (*keyRoute, error) {
	variable := cmp.Or(k.BaseURLEnv, k.Env+"_URL")
	base := getenv(env, variable)
	at, ok := parsePlace(cmp.Or(base, "https://"+k.Host+k.Path))
	switch {
	case ok:
		return &keyRoute{place: at, variable: variable, custom: base != ""}, nil
	case base != "":
		return nil, fmt.Errorf("%s is not an http or https URL, so %s has nowhere to go; correct or unset it", variable, k.Env)
	}
	return nil, fmt.Errorf("the host of key %s, %q, is not one host name", k.Env, k.Host)
}

// opener returns a key whose stand-in would open t.
func (p *Proxy) opener(t target) (key, bool) {
	for _, route := range p.routes {
		if route.target.same(t) && route.keys[0].StandIn != "" {
			return route.keys[0], true
		}
	}
	return key{}, false
}

// serveKey takes a request to a base URL on the proxy's own port.
func (p *Proxy) serveKey(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(p.routes, func(route *keyRoute) bool {
		return route.variable != "" && strings.HasPrefix(r.URL.EscapedPath()+"/", route.prefix()+"/")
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
	if !route.covers(path.Path) {
		fail(w, p.refuse(r.Context(), route.target.String(), "the path leaves $"+route.variable+" (built in)"))
		return
	}
	p.serveRequest(w, r, exchange{scheme: route.upstream.Scheme, target: route.target, path: path, route: route})
}

// keepRedirect points a redirect that stays under the base URL back at the route. The client
// follows any other by itself, with only the stand-in to give.
func (r *keyRoute) keepRedirect(response *http.Response) {
	if to, err := response.Location(); err == nil {
		from := response.Request.URL
		if to.Scheme == from.Scheme && to.Host == from.Host && r.covers(to.Path) {
			response.Header.Set("Location", r.prefix()+to.RequestURI())
		}
	}
}
