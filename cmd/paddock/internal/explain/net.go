package explain

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

var errNoHost = errors.New(`that is not a host; write HOST, HOST:PORT, an http, https or ssh URL, or a request such as "POST HOST/PATH"`)

// whyNet judges a connection, or a request if there is a method or a path for request rules to judge.
func whyNet(plan *policy.Plan, words []string) (string, policy.Decision, error) {
	if len(words) == 0 || len(words) > 2 {
		return "", policy.Decision{}, errNoHost
	}
	r, err := parsePlace(words[len(words)-1])
	if err != nil {
		return "", policy.Decision{}, err
	}
	switch {
	case len(words) == 2 && strings.Trim(strings.ToUpper(words[0]), "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "":
		return "", policy.Decision{}, errNoHost
	case len(words) == 2:
		r.Method, r.Path = words[0], cmp.Or(r.Path, "/")
	case r.Path != "" && plan.JudgesRequests(r.Host, r.Port):
		r.Method = http.MethodGet
	default:
		return net.JoinHostPort(r.Host, strconv.Itoa(r.Port)), plan.CheckNet(r.Host, r.Port), nil
	}
	return r.String(), plan.CheckRequest(r), nil
}

func parsePlace(text string) (r policy.Request, err error) {
	authority, path, hasPath := strings.Cut(text, "/")
	service := "443"
	r.Host = strings.Trim(authority, "[]")
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		r.Host, r.Path = u.Hostname(), u.EscapedPath()
		service = cmp.Or(u.Port(), map[string]string{"https": "443", "http": "80", "ssh": "22"}[u.Scheme])
	} else {
		if host, port, err := net.SplitHostPort(authority); err == nil {
			r.Host, service = host, port
		}
		if hasPath {
			r.Path, _, _ = strings.Cut("/"+path, "?")
		}
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil || port == 0 || r.Host == "" {
		return r, errNoHost
	}
	r.Port = int(port)
	return r, nil
}
