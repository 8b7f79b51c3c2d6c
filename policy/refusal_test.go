package policy_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func host(namespaces bool, abi int, broker bool) policy.Host {
	return policy.Host{Kernel: "5.10", LandlockABI: abi, Namespaces: namespaces, PIDNamespace: namespaces, Seccomp: true, Broker: broker}
}

func planOn(t *testing.T, h policy.Host, text string) *policy.Plan {
	f := facts()
	f.Host, f.Secrets = h, []string{"/etc/shadow"}
	return roundTrip(t, compileWith(t, f, policy.Options{}, text))
}

// states has a letter for writes, reads, protected config, network, host sockets, host processes,
// syscalls and teardown.
func states(t *testing.T, plan *policy.Plan) (letters string) {
	for _, p := range plan.Protections {
		letters += string(p.State[0])
		if lost := p.State != policy.Enforced; lost != (p.Cause != "") || lost != (p.Remedy != "") {
			t.Errorf("%+v: a cause and a remedy go with a loss", p)
		}
	}
	return letters
}

func TestProtectionsAndRefusalsOnEveryHost(t *testing.T) {
	// A letter says that the launch is refused: strict, posture deny, then for each rule in turn.
	tries := []struct{ letter, text string }{
		{"S", ""}, {"P", "posture = 'deny'\nwrite.allow = ['src']"},
		{"w", "write.deny = ['gen']"}, {"d", "delete.deny = ['tests']"}, {"p", "protect = ['Makefile']"}, {"g", "write.allow = ['src/*.go']"},
		{"r", "read.deny = ['**/.env']"}, {"o", "read.deny = ['~/.ssh']\nwrite.deny = ['~/x']"}, {"n", "network.deny = ['a.example']"},
	}
	for _, c := range []struct {
		namespaces      bool
		abis            []int
		broker          bool
		states, refused string
	}{
		{true, []int{2, 5, 6}, true, "eeeeeeee", ""},
		{true, []int{2, 5, 6, 8}, false, "eededeee", "SPwdpg"},
		{true, []int{9}, false, "eedeeeee", "SPwdpg"},
		{true, []int{0, 1}, true, "eeeeeeee", "P"},
		{true, []int{0, 1}, false, "eededeee", "SPwdpg"},
		{false, []int{2, 5, 6}, true, "eeeeeeee", ""},
		{false, []int{6}, false, "deuuueee", "SPwdpgrn"},
		{false, []int{1, 2, 5}, false, "deuuuded", "SPwdpgrn"},
		{false, []int{1}, true, "deeeeeee", "SP"},
		{false, []int{0}, true, "uuudddee", "SPwdpgron"},
		{false, []int{0}, false, "uuuuuued", "SPwdpgron"},
	} {
		for _, abi := range c.abis {
			h := host(c.namespaces, abi, c.broker)
			plan := planOn(t, h, "")
			refused := ""
			for _, try := range tries {
				tried := planOn(t, h, try.text)
				if tried.Strict = try.letter == "S"; tried.Refusal() != nil {
					refused += try.letter
				}
			}
			if got := states(t, plan); got != c.states || refused != c.refused || plan.Refusal() != nil {
				t.Errorf("%+v: got %s, refused %q, default %v; want %s, %q", h, got, refused, plan.Refusal(), c.states, c.refused)
			}
		}
	}
}

func TestSpecialHostsAndPolicies(t *testing.T) {
	noProc, noSeccomp, container := host(true, 2, false), host(true, 6, false), host(false, 2, false)
	noProc.PIDNamespace, noSeccomp.Seccomp, container.Container = false, false, true
	for _, c := range []struct {
		host         policy.Host
		text, states string
		refusal      string
	}{
		{noProc, "", "eededded", ""},
		{noSeccomp, "", "eededeue", ""},
		{container, "", "deuuueee", ""},
		{host(true, 9, false), "posture = 'deny'", "eeeeeeee", ""},
		{host(true, 8, false), "posture = 'deny'", "eeeedeee", "Unix sockets in granted folders are reachable"},
		{fullHost, "network.shared = true", "eeeueeee", ""},
		{host(true, 2, true), "network.shared = true", "eeeueeee", ""},
		{host(true, 2, false), "network.shared = true", "eedudeee", ""},
		{fullHost, "network.shared = true\nposture = 'deny'", "eeeueeee", "the policy chooses network.shared = true"},
		{fullHost, "network = {shared = true, deny = ['a.example']}", "eeeueeee", `network.deny "a.example" (1.toml:1) cannot be enforced`},
		{host(false, 6, true), "read.deny = ['/etc/hosts']", "eeeeeeee", ""},
		{host(false, 6, true), "read.allow = ['~']", "eeeeeeee", ""},
		{host(true, 6, false), "read.deny = ['**/.env']", "eddedeee", ""},
		{host(false, 6, false), "read.deny = ['/etc/hosts']", "dduuueee", `read.deny "/etc/hosts" (1.toml:1) cannot be enforced: there are no namespaces`},
		{host(false, 6, false), "read.allow = ['~']", "dduuueee", "the grant of /home/u without the denied paths inside it"},
		{host(false, 6, false), "read.allow = ['/d', '!/d/x']", "dduuueee", "the exception in"},
		{host(true, 6, false), "write.allow = ['.', '!x']", "eededeee", "the exception in"},
		{host(true, 6, false), "delete.allow = ['build']", "eededeee", "delete.allow cannot be enforced"},
		{host(true, 0, true), "write.allow = ['/d/*.log']", "edeeeeee", ""},
		{host(true, 0, true), "posture = 'deny'", "eeeeeeee", "refusing to start: posture \"deny\" needs Landlock, which this kernel (5.10) lacks.\n" +
			"  Use Linux 5.19 or later with landlock in lsm=. `paddock doctor` shows what this host can enforce."},
	} {
		plan := planOn(t, c.host, c.text)
		got, err := states(t, plan), plan.Refusal()
		if got != c.states || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s on %+v: got %s, %v; want %s, %q", c.text, c.host, got, err, c.states, c.refusal)
		}
	}
}

func TestADenyThatNoMaskCanHoldIsRefused(t *testing.T) {
	for text, refused := range map[string]bool{
		"read.deny = '/proc/*/environ'": true, "read.deny = '/proc/self/maps'": true, "read.deny = '/proc/1'": true,
		"read.deny = '/sys/**/address'": true, "read.deny = '/dev/urandom'": true, "write.deny = '/dev/tty'": true,
		"read.deny = '/proc/cpuinfo'": false, "read.deny = '/sys/kernel'": false, "write.deny = '/proc/*/mem'": false, "read.deny = '/dev/sda'": false,
	} {
		if err := compile(t, text).Refusal(); (err != nil) != refused {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAReadWildcardThatLimitsWritesNeedsTheBroker(t *testing.T) {
	f := facts()
	f.Host.Broker = false
	for text, refused := range map[string]bool{"read.allow = 'src/*.go'": true, "read.allow = 'src/*.go'\nwrite.allow = []": false, "read.allow = '~/*.go'": false} {
		if err := compileWith(t, f, policy.Options{}, text).Refusal(); (err != nil) != refused {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
