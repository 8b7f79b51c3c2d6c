package policy_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

// The first of each pair is the tighter.
func TestLooseningsGoOneWay(t *testing.T) {
	for _, pair := range [][2]string{
		{`write.deny = ["a"]`, ``},
		{`read.deny = ["a", "b"]`, `read.deny = ["a"]`},
		{`write.deny = ["a"]`, `write.deny = ["a", "!a/b"]`},
		{`write.allow = ["a", "!a/b"]`, `write.allow = ["a"]`},
		{`write.allow = ["src"]`, ``},
		{`protect = ["Makefile"]`, ``},
		{`commands.deny = ["rm"]`, `commands.ask = ["rm"]`},
		{`network.deny = ["example.com"]`, ``},
		{`posture = "deny"`, ``},
		{`limits.pids = 100`, ``},
		{"[roles.a]\nwrite.deny = ['x']", "[roles.a]"},
		{"write.deny = ['x']\n[roles.a]", "[roles.a]\nwrite.deny = ['x']"},
	} {
		var versions [2]*policy.Document
		for i, text := range pair {
			var err error
			if versions[i], err = policy.Parse("p.toml", []byte("version = 1\n"+text)); err != nil {
				t.Fatal(err)
			}
		}
		between := func(before, after int) []string {
			return policy.Loosenings([]*policy.Document{policy.Default()}, versions[before], versions[after], policy.Options{}, policy.Facts{Project: "/p", Home: "/h"})
		}
		if len(between(0, 1)) == 0 || len(between(1, 0))+len(between(0, 0))+len(between(1, 1)) > 0 {
			t.Errorf("%q: forward %q, back %q, same %q", pair, between(0, 1), between(1, 0), between(0, 0))
		}
	}
}
