package egress

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Credential is a secret that stays outside. The proxy adds it to requests on their way to its URL.
type Credential struct {
	// Name is what messages call it.
	Name string
	// URL is the only place that it goes to: a scheme, a host, and perhaps a port and a path.
	URL string
	// StandIn is what the sandbox sends in its place. A request that holds it needs no allow entry.
	// Without a StandIn, the secret is the whole Authorization header of every download that the
	// policy allows, and of nothing else.
	StandIn string
	// Header is one more header that may hold the stand-in.
	Header string
	// BaseURLEnv says that the person chose the URL, so it may lead to a private address.
	// Inside, this variable holds a URL on the proxy's own port that leads there.
	BaseURLEnv string
	// Known is the secret, if that never changes. Scrub replaces its copies.
	Known string
	// Secret is called for each request that is to carry the secret, so it can renew it.
	Secret func(ctx context.Context, upstream http.RoundTripper) (string, error)
}

// Intercept takes every permitted request at or below a URL, to answer it or to change its answer.
type Intercept struct {
	URL       string
	RoundTrip func(r *http.Request, upstream http.RoundTripper) (*http.Response, error)
}

// Fixed is the Secret of a credential that never changes.
func Fixed(secret string) func(context.Context, http.RoundTripper) (string, error) {
	return func(context.Context, http.RoundTripper) (string, error) { return secret, nil }
}

// NewStandIn makes a random one.
func NewStandIn(secret string) string { return KindOf(secret) + "paddock-" + rand.Text() }

// KindOf returns a secret's well-known prefix, by which clients tell kinds of key apart, or "".
func KindOf(secret string) string {
	for prefix := range strings.FieldsSeq(`sk-ant-api03- sk-ant-oat01- sk-ant-ort01- sk-ant- sk-proj- sk- at-
		ghp_ gho_ ghu_ ghs_ github_pat_ glpat- npm_ hf_ xoxb- xoxp-`) {
		if strings.HasPrefix(secret, prefix) {
			return prefix
		}
	}
	return ""
}

// swapped returns the headers that hold the stand-in, with secret in its place. Only a whole
// credential counts: anywhere else, a server might store the key or quote it.
func (c Credential) swapped(h http.Header, secret string) http.Header {
	changed := http.Header{}
	for _, name := range []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Private-Token", c.Header} {
		value := h.Get(name)
		switch scheme, credential, _ := strings.Cut(value, " "); {
		case c.StandIn == "":
		case value == c.StandIn:
			changed.Set(name, secret)
		case credential == c.StandIn:
			changed.Set(name, scheme+" "+secret)
		case strings.EqualFold(scheme, "Basic"):
			decoded, _ := base64.StdEncoding.DecodeString(credential)
			switch user, password, _ := strings.Cut(string(decoded), ":"); c.StandIn {
			case password:
				changed.Set(name, "Basic "+basicCredentials(url.UserPassword(user, secret)))
			case user:
				changed.Set(name, "Basic "+basicCredentials(url.UserPassword(secret, password)))
			}
		}
	}
	return changed
}

func (c Credential) heldIn(h http.Header) bool { return len(c.swapped(h, "")) > 0 }

// addTo puts the secret in h, and returns the forms in which it was sent.
func (c Credential) addTo(ctx context.Context, h http.Header, upstream http.RoundTripper) (redactor, error) {
	secret, err := c.Secret(ctx, upstream)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Name, err)
	}
	if secret == "" || !httpguts.ValidHeaderFieldValue(secret) {
		return nil, fmt.Errorf("%s is empty or holds a control character, so it cannot be sent in a header", c.Name)
	}
	changed := http.Header{"Authorization": {secret}}
	var sent redactor
	if c.StandIn != "" {
		changed, sent = c.swapped(h, secret), sent.with(secret)
	}
	for name, values := range changed {
		h[name] = values
		scheme, credential, named := strings.Cut(values[0], " ")
		if !named {
			credential = scheme // cargo sends a bare token
		}
		if sent = sent.with(credential); strings.EqualFold(scheme, "Basic") {
			decoded, _ := base64.StdEncoding.DecodeString(credential)
			_, password, _ := strings.Cut(string(decoded), ":")
			sent = sent.with(password)
		}
	}
	return sent, nil
}
