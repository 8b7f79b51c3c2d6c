package egress

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

// exchange is one request on its way out.
type exchange struct {
	scheme string
	target target
	path   *url.URL  // gives the path and the query
	route  *keyRoute // set if it came by a base URL on the proxy's own port

	secrets   redactor // what must not come back
	intercept *intercept
}

type intercept struct {
	Intercept
	place
}

// serveRequest takes every request that the proxy can read, whether it came in plain HTTP, by a
// key's base URL or through an inspected tunnel.
func (p *Proxy) serveRequest(w http.ResponseWriter, r *http.Request, e exchange) {
	r = r.Clone(r.Context())
	asked := readIntents(r, e.path)
	held := p.keysHeld(r.Header, e, asked)
	err := p.checkIntents(r.Context(), e.target, asked, len(held) > 0)
	ruled := p.plan().JudgesRequests(e.target.host, int(e.target.port))
	if err == nil && ruled {
		// Only now, so that a refused request costs no disk.
		var release func()
		release, err = asked.readForm(r)
		defer release()
		if err == nil {
			err = p.checkIntents(r.Context(), e.target, asked, len(held) > 0)
		}
	}
	if err == nil {
		e.secrets, err = p.addKeys(r, e, held, asked)
	}
	if err != nil {
		fail(w, err)
		return
	}
	if i := slices.IndexFunc(p.intercepts, func(at intercept) bool { return at.serves(e.scheme, e.target) && at.mayCover(e.path.Path) }); i >= 0 {
		e.intercept = &p.intercepts[i]
	}
	if ruled {
		dropHostOverrides(r.Header)
	}
	// After any other upgrade, requests would pass unread.
	if (ruled || p.guards(e.target)) && !strings.EqualFold(strings.Join(r.Header.Values("Upgrade"), ","), "websocket") {
		r.Header.Del("Upgrade")
	}
	if e.searched() {
		r.Header.Set("Accept-Encoding", "identity")
	}
	p.forward(w, r, e)
}

// searched reports whether the answer is read here, so that it has to come uncompressed.
func (e exchange) searched() bool { return len(e.secrets) > 0 || e.intercept != nil }

// guards reports whether a key or an intercept is meant for t.
func (p *Proxy) guards(t target) bool {
	return slices.ContainsFunc(p.routes, func(r *keyRoute) bool { return r.target.same(t) }) ||
		slices.ContainsFunc(p.intercepts, func(at intercept) bool { return at.target.same(t) })
}

// routesFor lists the routes whose keys may go with a request.
func (p *Proxy) routesFor(e exchange, asked *intents) []*keyRoute {
	return slices.DeleteFunc(slices.Clone(p.routes), func(route *keyRoute) bool {
		return !route.serves(e.scheme, e.target) || slices.ContainsFunc(asked.paths, func(u *url.URL) bool { return !route.covers(u.Path) })
	})
}

// keysHeld lists the keys whose stand-ins a request holds, and that may go where it does.
func (p *Proxy) keysHeld(h http.Header, e exchange, asked *intents) (held []key) {
	for _, route := range p.routesFor(e, asked) {
		for _, k := range route.keys {
			if k.heldIn(h) {
				held = append(held, k)
			}
		}
	}
	return held
}

// checkIntents lets a request pass only if the plan permits everything that it might be taken for.
func (p *Proxy) checkIntents(ctx context.Context, t target, asked *intents, keyed bool) error {
	if _, err := p.admit(ctx, t); err != nil {
		return err
	}
	ruled := p.plan().JudgesRequests(t.host, int(t.port))
	for _, method := range asked.methods {
		for _, path := range asked.paths {
			request := policy.Request{Method: method, Host: t.host, Port: int(t.port), Path: sentPath(path), Keyed: keyed}
			what := t.String()
			if ruled {
				what = request.String()
			}
			err := p.judge(ctx, what, func() policy.Decision {
				d := p.plan().CheckRequest(request)
				if k, isKeyHost := p.opener(t); isKeyHost && !ruled && !d.Permits() {
					d.Rule = "no credential header holds " + k.Name
				}
				return d
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sentPath is the path as net/http will send it.
func sentPath(u *url.URL) string {
	if u.Path == "" {
		return "/"
	}
	return u.EscapedPath()
}

// addKeys puts the real keys in a request that has passed, and returns what must not come back.
func (p *Proxy) addKeys(r *http.Request, e exchange, held []key, asked *intents) (secrets redactor, err error) {
	keyed := len(held) > 0
	if k, ok := downloadKey(p.routesFor(e, asked)); ok && !keyed && asked.onlyDownloads() {
		held = []key{k}
	}
	for _, k := range held {
		sent, err := k.addTo(r.Context(), r.Header, p.Upstream())
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, sent...)
	}
	if e.route != nil && keyed && e.route.upstream.User != nil && r.Header.Get("Authorization") == "" {
		r.Header.Set("Authorization", "Basic "+basicCredentials(e.route.upstream.User))
		secrets = append(secrets, loginSecrets(e.route.upstream)...)
	}
	// A server may repeat a key that an earlier request brought.
	for _, route := range p.routes {
		for _, k := range route.keys {
			if route.target.same(e.target) {
				secrets = secrets.with(k.real)
			}
		}
	}
	return secrets, nil
}

// downloadKey picks the credential without a stand-in that has the longest base URL.
func downloadKey(routes []*keyRoute) (found key, ok bool) {
	longest := -1
	for _, route := range routes {
		if k := route.keys[0]; k.StandIn == "" && len(route.upstream.Path) > longest {
			found, longest = k, len(route.upstream.Path)
		}
	}
	return found, longest >= 0
}
