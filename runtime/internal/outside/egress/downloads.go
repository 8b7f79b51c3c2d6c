package egress

import (
	"net/http"
	"net/url"

	"github.com/paddock-sandbox/paddock/policy"
)

const mostRedirects = 5

// isDownload reports whether a request asks a registry for a file. With a query it might be a page that
// sends its visitor wherever the query says.
func (p *Proxy) isDownload(r *http.Request, e exchange) bool {
	registry, ok := p.plan().RegistryAt(e.target.host, int(e.target.port))
	return ok && !registry.Git && (r.Method == http.MethodGet || r.Method == http.MethodHead) && e.path.RawQuery == ""
}

// fetchingDownloads follows a registry's redirects to its storage. Such a host serves many tenants, so the
// sandbox gets the file and never the host. Deny rules and the address rules apply, and no credential goes along.
func (p *Proxy) fetchingDownloads(registry http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := registry.RoundTrip(r)
		for hops := 0; err == nil && hops < mostRedirects; hops++ {
			to, missing := response.Location()
			if missing != nil || response.StatusCode/100 != 3 || to.Scheme != "https" && to.Scheme != r.URL.Scheme || hops == 0 && p.mayGet(to) {
				break
			}
			next := (&http.Request{Method: r.Method, URL: to, Header: http.Header{}}).WithContext(r.Context())
			for _, name := range []string{"Accept", "Accept-Encoding", "Range", "User-Agent"} {
				if value := r.Header.Get(name); value != "" {
					next.Header.Set(name, value)
				}
			}
			response.Body.Close()
			response, err = p.Upstream().RoundTrip(next)
		}
		return response, err
	})
}

// mayGet reports whether the sandbox can follow a redirect itself.
func (p *Proxy) mayGet(u *url.URL) bool {
	t, err := parseTarget(u.Hostname(), portOf(u))
	return err == nil && p.plan().CheckRequest(policy.Request{Method: http.MethodGet, Host: t.host, Port: int(t.port), Path: sentPath(u)}).Permits()
}
