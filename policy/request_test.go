package policy_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

// expectRequests takes lines of the form "+GET host /path", with "-" for a refusal.
func expectRequests(t *testing.T, text, answers string) {
	t.Helper()
	plan := compile(t, text)
	for line := range strings.SplitSeq(answers, ",") {
		words := strings.Fields(line)
		r := policy.Request{Method: words[0][1:], Host: words[1], Port: 443, Path: words[2], Keyed: len(words) > 3}
		if d := plan.CheckRequest(r); d.Permits() != (words[0][0] == '+') {
			t.Errorf("%s\n%s: %+v", text, words, d)
		}
	}
}

func TestRequestDecisions(t *testing.T) {
	for text, answers := range map[string]string{
		`network.allow = ["get API.test/repos/acme/**"]`: `+GET api.test /repos/acme, +HEAD api.test /repos/acme/a/b/, +GET api.test /repos/%61cme/a%2Fb,
			+GET api.test /repos/acme/a...b;v=1, +GET api.test /repos/acme/100%25, -POST api.test /repos/acme/a, -GET api.test /repos/acme2,
			-GET api.test /repos/ACME/a, -GET api.test /, -GET other.test /repos/acme, -POST api.test /repos/acme/a keyed, +POST other.test / keyed`,
		`network.allow = ["* a.test/v*/*.tgz", "PUT b.test", "GET c.test/"]`: `+PURGE a.test /v1/x.tgz, -GET a.test /v1/x/y.tgz, -GET a.test /v1/x%2Fy.tgz,
			-GET a.test /v1/secret;.tgz, -GET a.test /v1/secret%3F.tgz, +PUT b.test /any/thing, -GET b.test /, +GET c.test /, -GET c.test /x`,
		`network.allow = ["GET a.test/p/acme%2Fapp/**", "GET a.test/%2A"]`: `+GET a.test /p/acme%2fapp/x, -GET a.test /p/acme%2fother, +GET a.test /*, -GET a.test /x`,
		`network = {allow = ["a.test"], deny = ["DELETE a.test/**"]}`:      `+GET a.test /x/../y, -DELETE a.test /, -delete a.test /x, -DELETE a.test *`,
		`network.deny = ["DELETE a.test/**"]`:                              `-GET a.test /, +GET a.test / keyed, -DELETE a.test / keyed`,
		`network = {allow = ["GET a.test/**"], deny = ["a.test"]}`:         `-GET a.test /, -GET a.test / keyed`,
		`network.allow = ["a.test", "!* a.test/admin/**", "GET a.test/admin/status"]`: `+PUT a.test /x, -GET a.test /Admin/x, +GET a.test /admin/status,
			-GET a.test /admin/x keyed`,
		`network = {allow = ["a.test"], deny = ["DELETE a.test/**", "!DELETE a.test/tmp/**", "DELETE a.test/tmp/keep"]}`: `+DELETE a.test /tmp/x,
			-DELETE a.test /tmp/keep, -DELETE a.test /tmp/../x, -DELETE a.test /x`,
		`network = {allow = ["*"], deny = ["a.test", "!GET a.test/docs/**"]}`: `+GET a.test /docs/x, -GET a.test /x`,
		`network.allow = ["GET *.a.test/**", "!x.a.test"]`:                    `+GET y.a.test /, -GET x.a.test /, -GET a.test /`,
		`network.allow = ["GET */**"]`:                                        `+GET any.test /x, -POST any.test /x, -GET 10.0.0.1 /`,
	} {
		expectRequests(t, text, answers)
	}
}

func TestNoSpellingOfAPathGetsRoundARule(t *testing.T) {
	allowing := compile(t, `network.allow = ["GET a.test/open/**"]`)
	denying := compile(t, `network = {allow = ["a.test"], deny = ["GET a.test/admin/keys"]}`)
	for _, path := range strings.Fields(`/open/../admin/keys /open/%2e%2E/admin/keys /open/%252e%252e/admin/keys /open/..%2fadmin/keys
		/open/..%5cadmin/keys /open/..\admin\keys /open/..;/admin/keys /open/.%2e;x/admin/keys /open/%c0%ae%c0%ae/admin/keys
		/open/%ef%bc%8e%ef%bc%8e/admin/keys /open/%u002e%u002e/admin/keys /open/..%20/admin/keys /open/%25%32%65%25%32%65/admin/keys
		/./admin/keys //admin///keys /admin/keys/ /%61dmin/keys /%2561dmin/keys /admin%2Fkeys /ADMIN/Keys /admin;x/keys;y /admin;a%2fb/keys
		/admin/keys. /admin/keys%20 /admin/keys%00.png /admin/keys%3Fx /admin/keys%23 /admin\keys /adm%C4%B1n/keys admin/keys`) {
		r := policy.Request{Method: "GET", Host: "a.test", Port: 443, Path: path}
		if d := allowing.CheckRequest(r); d.Permits() {
			t.Errorf("%s passes for /open/**", path)
		}
		if d := denying.CheckRequest(r); d.Permits() || !strings.Contains(d.Rule, "network.deny") {
			t.Errorf("%s gets round the deny: %+v", path, d)
		}
	}
	expectRequests(t, `network = {allow = ["a.test"], deny = ["GET a.test/admin/keys"]}`, `+GET a.test /admin/keys2, +GET a.test /admin/keys/x`)
}

func TestOnlyHostsWhoseAnswerDependsOnTheRequestAreJudged(t *testing.T) {
	plan := compile(t, `network.allow = ["GET a.test/x", "b.test", "GET b.test/x", "c.test", "d.test", "GET localhost:81/x", "GET 10.0.0.1/x", "10.0.0.2"]
network.deny = ["PUT c.test/x", "PUT 10.0.0.2/x"]`)
	for host, want := range map[string]bool{"A.test.": true, "b.test": false, "c.test": true, "d.test": false} {
		if plan.JudgesRequests(host, 443) != want || !plan.CheckNet(host, 443).Permits() || !plan.CheckLookup(host).Permits() {
			t.Errorf("%s: want it open, and judged = %v", host, want)
		}
	}
	if plan.CheckNet("a.test", 22).Permits() || plan.CheckLookup("e.test").Permits() || fmt.Sprint(plan.Loopback) != "[127.0.0.1:81]" {
		t.Errorf("too much is open, or loopback is %v", plan.Loopback)
	}
	for _, text := range []string{"10.0.0.1:443", "10.0.0.2:443"} {
		if a := netip.MustParseAddrPort(text); !plan.OpensAddress(a) || plan.NamesAddress(a) {
			t.Errorf("%s must be open by its address alone", a)
		}
	}
	if !compile(t, `network.allow = ["*.a.test:22"]`).CheckLookup("x.a.test").Permits() {
		t.Error("a name with one open port does not resolve")
	}
}

func TestBadRequestRulesNameTheRemedy(t *testing.T) {
	for rule, want := range map[string]string{
		"a.test/x/**": `write "GET a.test/x/**"`, "DELET a.test/x": "one HTTP method", "GET POST a.test": "one HTTP method",
		"GET https://me:pw@a.test/x": `write "GET a.test/x"`, "GET a.test/x?y=1": "query", "GET a.test/{a,b}": "one rule for each",
		"GET a.test/../x": "servers differ", "GET a.test/x**": "whole segments", "GET /x": "not a host", "GET localhost/x": "one port at a time",
		"10.0.0.0/8": "range",
	} {
		if _, err := policy.Parse("p.toml", fmt.Appendf(nil, "network.allow = [%q]", rule)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", rule, err)
		}
	}
}

func TestRequestRulesNeedTrustWhereTheyWiden(t *testing.T) {
	for _, c := range []struct {
		lower, upper string
		widens       bool
	}{
		{``, `"GET a.test/x"`, true}, {`"a.test"`, `"PUT a.test/x"`, false}, {`"GET a.test/**"`, `"a.test"`, true},
		{`"GET a.test/x/**"`, `"HEAD a.test/x/y/*"`, false}, {`"GET a.test/x/**"`, `"GET a.test/xy/**"`, true},
		{`"GET a.test/x/**"`, `"* a.test/x/y"`, true}, {`"GET a.test/x/**"`, `"GET a.test:8443/x/y"`, true},
		{`"a.test", "!PUT a.test/**"`, `"a.test"`, true}, {`"a.test", "!PUT a.test/**"`, `"PUT a.test/x"`, true},
		{`"a.test", "!* a.test/x/**", "GET a.test/x/y/**", "!GET a.test/x/y/z"`, `"GET a.test/x/y/z"`, true},
	} {
		var layers []*policy.Document
		for _, list := range []string{c.lower, c.upper} {
			layer, err := policy.Parse("p.toml", []byte("network.allow = ["+list+"]"))
			if err != nil {
				t.Fatal(err)
			}
			layers = append(layers, layer)
		}
		if found := policy.Widenings(layers, policy.Options{}, facts()); (len(found) > 0) != c.widens {
			t.Errorf("[%s] over [%s]: %q", c.upper, c.lower, found)
		}
	}
}

// The remedy of a refused request is a rule that allows it, and the same rule as a deny stops it.
func FuzzRequestRemedy(f *testing.F) {
	for _, path := range []string{"/a/b", "/a%2Fb;c/*", "/a b/[x]/é/", "//%25", `/a\b`} {
		f.Add(path)
	}
	closed := compile(f, `network.allow = ["PUT a.test/**"]`)
	f.Fuzz(func(t *testing.T, path string) {
		r := policy.Request{Method: "GET", Host: "a.test", Port: 443, Path: path}
		if closed.CheckRequest(r).Remedy == "" || strings.ContainsAny(path, "?#") {
			return
		}
		if d := compile(t, fmt.Sprintf("network.allow = [%q]", r)).CheckRequest(r); !d.Permits() {
			t.Errorf("%q does not allow %q", r, path)
		}
		if d := compile(t, fmt.Sprintf("network = {allow = ['a.test'], deny = [%q]}", r)).CheckRequest(r); d.Permits() {
			t.Errorf("%q does not deny %q", r, path)
		}
	})
}
