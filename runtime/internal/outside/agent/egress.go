package agent

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
)

// AddTo gives the proxy the agent's credentials, and its part in logins.
func (n Needs) AddTo(c *egress.Config) {
	if n.agent == nil {
		return
	}
	c.HostEnv = environ.Env(c.HostEnv).With(n.ProxyEnv...)
	if n.agent.CAVariable != "" {
		c.CAVariables = append(c.CAVariables, n.agent.CAVariable)
	}
	if login := n.agent.Login; login != nil && n.SignIn == nil {
		c.Intercepts = append(c.Intercepts, egress.Intercept{URL: login.TokenURL, RoundTrip: n.answerForTokens})
		for _, address := range login.Minting {
			c.Intercepts = append(c.Intercepts, egress.Intercept{URL: address, RoundTrip: n.refuseLogin})
		}
	}
	for _, wanted := range n.Credentials {
		credential := egress.Credential{
			Name: wanted.Name, URL: wanted.URL, StandIn: wanted.StandIn, Header: wanted.Header, BaseURLEnv: wanted.Route,
			Secret: egress.Fixed(wanted.Secret), Known: wanted.Secret,
		}
		if wanted.Secret == "" {
			credential.Secret = n.subscription.accessToken
			c.Intercepts = append(c.Intercepts, egress.Intercept{URL: wanted.URL, RoundTrip: n.subscription.watch})
		}
		c.Credentials = append(c.Credentials, credential)
	}
}

// answerForTokens stands in for the provider's OAuth server. A renewal gets the stand-ins again, and nothing else
// is passed on: its answer would bring real tokens in.
func (n Needs) answerForTokens(r *http.Request, upstream http.RoundTripper) (*http.Response, error) {
	const maxRequest = 64 << 10
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(io.LimitReader(r.Body, maxRequest))
	}
	if n.subscription == nil || !strings.Contains(string(body), tree.At[string](n.Subscription.Answer, "refresh_token")) {
		return n.refuseLogin(r, upstream)
	}
	if _, err := n.subscription.current(r.Context(), upstream); err != nil {
		return refusal(r, err.Error()), nil
	}
	return answer(r, http.StatusOK, n.Subscription.Answer), nil
}

func (n Needs) refuseLogin(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
	return refusal(r, "no login can be made in a running sandbox; end it, and use `paddock run -- "+n.agent.Login.Command+"`"), nil
}

func refusal(r *http.Request, reason string) *http.Response {
	return answer(r, http.StatusForbidden, tree.Map{"error": "access_denied", "error_description": "paddock: " + reason})
}

func answer(r *http.Request, status int, content tree.Map) *http.Response {
	if r.Body != nil {
		r.Body.Close()
	}
	body := tree.FormatJSON(content)
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}
