package policy_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func TestNetDecisions(t *testing.T) {
	for text, answers := range map[string]string{
		`posture = "allow"`: `net example.com 443 deny`,
		`network.allow = ["example.com"]`: `net example.com 443 allow, net EXAMPLE.com. 80 allow, net example.com 22 deny, net a.example.com 443 deny,
			net example.com.evil.test 443 deny, net example.com.. 443 deny, net example。com 443 allow, net example.com 0 deny`,
		`network.allow = ["*.example.com:8443"]`: `net a.b.example.com 8443 allow, net a.example.com 443 deny, net example.com 8443 deny, net notexample.com 8443 deny, net *.example.com 8443 deny`,
		`network.allow = ["bücher.example:*"]`:   `net xn--bcher-kva.example 22 allow, net BÜCHER.example 1 allow, net bucher.example 22 deny`,
		`network = {allow = ["*"], deny = ["*.bad.test", "!ok.bad.test", "x.test:22"]}`: `net a.test 22 allow, net a.bad.test 9 deny, net ok.bad.test 9 allow,
			net x.test 22 deny, net x.test 443 allow, net 203.0.113.1 443 allow, net 10.0.0.1 443 deny, net 169.254.1.1 80 deny, net localhost 80 deny,
			net ::ffff:127.0.0.1 80 deny, net a.localhost 80 deny, net fd00::1 80 deny`,
		`network = {allow = ["a.test"], deny = ["*"]}`:        `net a.test 443 deny`,
		`network.allow = ["*.a.test", "!x.a.test"]`:           `net y.a.test 443 allow, net x.a.test 443 deny`,
		`network.allow = ["[2001:DB8::1]:22", "2001:db8::2"]`: `net 2001:db8:0::1 22 allow, net [2001:db8::2] 443 allow, net 2001:db8::1%eth0 22 deny`,
		`network.shared = true`:                               `net 10.0.0.1 22 allow`,
	} {
		expect(t, compile(t, text), answers)
	}
}

func TestAgentHostsAndAddresses(t *testing.T) {
	f := facts()
	f.Hosts = []string{"model.example:443", "login.example:443", "127.0.0.1:8099"}
	plan := compileWith(t, f, policy.Options{}, `network.allow = ["*", "localhost:5432", "10.0.0.5:22", "127.0.0.1:99"]
network.deny = ["login.example", "127.0.0.1:99", "203.0.113.9"]`)
	expect(t, plan, `net model.example 443 allow, net login.example 443 deny, net localhost 8099 allow`)
	if got := fmt.Sprint(plan.Loopback); got != "[127.0.0.1:5432 127.0.0.1:8099]" {
		t.Errorf("loopback = %s", got)
	}
	for address, want := range map[string][2]bool{
		"10.0.0.5:22": {true, false}, "[::ffff:10.0.0.5]:22": {true, false}, "[::1]:5432": {true, false}, "10.0.0.5:23": {}, "203.0.113.1:443": {},
		"127.0.0.1:99": {false, true}, "203.0.113.9:443": {false, true},
	} {
		a := netip.MustParseAddrPort(address)
		if _, denied := plan.DeniesAddress(a); [2]bool{plan.NamesAddress(a), denied} != want {
			t.Errorf("%s: named and denied are not %v", address, want)
		}
	}
}

func TestNetRemedy(t *testing.T) {
	for port, want := range map[int]string{443: `["api.example.com"]`, 22: `["api.example.com:22"]`} {
		if d := compile(t).CheckNet("API.example.com.", port); d.Rule != "no rule" || d.Remedy != "to allow it: network.allow = "+want {
			t.Errorf("got %+v", d)
		}
	}
}
