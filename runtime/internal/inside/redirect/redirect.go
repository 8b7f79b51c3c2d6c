// Package redirect does the work of mounts for a sandbox that has none. It says which private folder a
// name such as /tmp stands for, and copies what the sandbox looks for from the host's caches.
//
// It is a convenience and holds no rule: a call that misses it meets Landlock as it would have anyway.
package redirect

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Table is the redirects of one sandbox. A nil Table has none.
type Table struct {
	// Empty is a folder that holds nothing.
	Empty     string
	redirects []wire.Redirect
	plan      func() *policy.Plan
	// sockets are the host's that the sandbox may use.
	sockets []string
	// filled holds the private names that have been compared with the host's, and listed the folders that are complete.
	filled, listed sync.Map

	mutex sync.Mutex
	// bridges maps each link in a host folder to the calls that may still need it.
	bridges map[string][]*crossing
}

// New returns nil if there is nothing to redirect.
func New(setup *wire.Setup, plan func() *policy.Plan) *Table {
	if len(setup.Redirects) == 0 {
		return nil
	}
	return &Table{Empty: path.Join(setup.Temp, wire.EmptyFolder), redirects: setup.Redirects, sockets: setup.UnixPaths, plan: plan, bridges: map[string][]*crossing{}}
}

// Apply returns the name to use for an absolute path, and whether that is another. Either way, if
// it lies in a cache, what the host has there is in place afterwards.
func (t *Table) Apply(name string) (string, bool) {
	if t == nil {
		return name, false
	}
	r, rest, moved := t.find(path.Clean(name))
	if r == nil {
		return name, false
	}
	if r.Fill != "" {
		t.fill(r, rest, 0)
	}
	if !moved {
		return name, false
	}
	// The ending says that it must be a folder.
	for _, ending := range []string{"/", "/."} {
		if strings.HasSuffix(name, ending) {
			rest += ending
		}
	}
	return r.To + rest, true
}

// find returns the redirect that a clean path lies in, under either of its names, and the rest of the path.
func (t *Table) find(clean string) (found *wire.Redirect, rest string, moved bool) {
	for i := range t.redirects {
		r := &t.redirects[i]
		if r.Fill != "" && abspath.Within(r.To, clean) {
			return r, clean[len(r.To):], false
		}
		if abspath.Within(r.From, clean) && !t.staysTheHosts(r, clean) {
			return r, clean[len(r.From):], true
		}
	}
	return nil, "", false
}

// staysTheHosts reports whether a grant gives the sandbox the host's own file by that name, as it does for a project in /tmp.
func (t *Table) staysTheHosts(r *wire.Redirect, clean string) bool {
	if r.File {
		return clean != r.From
	}
	if r.Fill != "" {
		return t.plan().Check(policy.Write, r.Fill+clean[len(r.From):]).Permits()
	}
	if clean == r.From {
		return t.plan().Check(policy.Read, clean).Permits()
	}
	top := topEntry(r, clean)
	return t.plan().ReadableBelow(top) || slices.ContainsFunc(t.sockets, func(socket string) bool { return abspath.Within(top, socket) })
}

// topEntry is the entry of r.From that a path below it leads through.
func topEntry(r *wire.Redirect, clean string) string {
	name, _, _ := strings.Cut(clean[len(r.From)+1:], "/")
	return r.From + "/" + name
}
