// Package plantest compiles plans for the projectors' tests.
package plantest

import (
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

// Compile makes the plan of a policy for a project, on a host that can enforce all of it.
func Compile(tb testing.TB, project, text string) *policy.Plan {
	tb.Helper()
	document, err := policy.Parse("paddock.toml", []byte("version = 1\n"+text))
	if err != nil {
		tb.Fatal(err)
	}
	resolved, err := policy.Resolve([]*policy.Document{policy.Default(), document}, policy.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	host := policy.Host{LandlockABI: 6, Namespaces: true, PIDNamespace: true, Seccomp: true, Broker: true}
	plan, err := policy.Compile(resolved, policy.Facts{Host: host, Project: project, Home: "/home/u"})
	if err != nil {
		tb.Fatal(err)
	}
	return plan
}
