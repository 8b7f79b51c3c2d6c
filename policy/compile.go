package policy

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// Compile joins a policy with the facts of a host. No policy gives no plan. A plan that the host
// cannot enforce still compiles: ask its Refusal before running anything.
func Compile(p *Policy, f Facts) (*Plan, error) {
	if p == nil {
		return nil, nil
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	if err := p.checkNarrowing(f); err != nil {
		return nil, err
	}
	return compile(p, f), nil
}

func compile(p *Policy, f Facts) *Plan {
	plan := &Plan{Version: formatVersion, Policy: *p, Facts: f}
	plan.Network, plan.Team = f.placeFiles(p.Network), f.placeTeam(p.Team)
	plan.matcher = newMatcher(&plan.Policy, &plan.Facts)
	plan.divideGrants()
	plan.roots.Judged = plan.judgedForReads()
	plan.Loopback = plan.loopbackPorts()
	plan.Protections = plan.assess()
	return plan
}

func (f *Facts) check() error {
	paths := slices.Concat([]string{f.Project}, f.System, f.Private, f.Caches, f.GitDirs, f.Worktrees, f.Secrets, f.Off)
	paths = slices.AppendSeq(paths, maps.Values(f.Links))
	for _, p := range f.Protected {
		paths = append(paths, p.Path)
	}
	if f.Home != "" {
		paths = append(paths, f.Home)
	}
	for _, name := range paths {
		if !path.IsAbs(name) || path.Clean(name) != name {
			return fmt.Errorf("cannot compile the policy: %q is not a clean absolute path", name)
		}
	}
	// A container's HOME is not a person's, and an image may well work in it.
	if f.Project == "/" || abspath.Within(f.Project, f.Home) && !f.Host.Container {
		return fmt.Errorf("refusing to start: the project would be %s, which is or holds your home folder.\n"+
			"  Change to the project's own folder, or name it with --project", printable.Text(f.Project))
	}
	return nil
}

func (f *Facts) placeFiles(n Network) Network {
	n.Sockets = slices.Clone(n.Sockets)
	for i, socket := range n.Sockets {
		n.Sockets[i] = glob.Absolute(socket, f.Project, f.Home)
	}
	if n.CA != "" {
		n.CA = glob.Absolute(n.CA, f.Project, f.Home)
	}
	return n
}

// root is what the candidates for one granted path add up to.
type root struct {
	read, write bool
	partly      bool // only what a wildcard matches is writable
	private     bool
}

func (m *matcher) roots() map[string]root {
	roots := map[string]root{}
	add := func(name string, r root) {
		held := roots[name]
		roots[name] = root{held.read || r.read, held.write || r.write, held.partly || r.partly, held.private || r.private}
	}
	f := m.facts
	for _, name := range f.System {
		add(name, root{read: true})
	}
	for _, name := range f.Private {
		add(name, root{read: true, write: true, private: true})
	}
	for _, name := range f.GitDirs {
		add(name, root{read: true, write: m.git[writing].Permits()})
	}
	// The project gets a root of its own under a wider grant too: a private folder may lie between.
	if m.check(Read, f.Project).Permits() || !m.closed[reading] {
		add(f.Project, root{read: true, write: m.projectWritable() || m.check(Write, f.Project).Permits()})
	}
	for _, k := range m.grants {
		inProject := abspath.Within(f.Project, k.pattern.Base)
		write := k.kinds&grantsWrite != 0 || inProject && m.closed[reading] && m.projectWritable()
		read := !inProject || m.closed[reading]
		if k.pattern.Literal() {
			add(k.pattern.Base, root{read: read, write: write})
			continue
		}
		add(k.pattern.Base, root{partly: write})
		for _, match := range k.rule.Matches {
			add(match, root{read: read})
		}
	}
	return roots
}

// divideGrants gives Landlock each root below which the matcher denies nothing, and withholds the
// others for the masks and the broker. A root with nothing permitted in it is dropped.
func (p *Plan) divideGrants() {
	m := p.matcher
	roots := m.roots()
	p.roots.Direct = []Grant{}
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		r := roots[name]
		h := m.find(name, false)
		if h.inPrivate() && !r.private || !m.readableBelow(name) {
			continue
		}
		write := (r.write || r.partly) && (m.check(Write, name).Permits() || m.leadsToWritable(name))
		// The journal must see every change to the host's files, so a broker makes them all.
		direct := write && r.write && (r.private || !p.Host.Broker) && !m.deniedBelow(writing, name) && !m.deniedBelow(deleting, name)
		if write && !direct {
			p.roots.Brokered = append(p.roots.Brokered, name)
		}
		// A read-only root inside a writable one would only take the write away again.
		if !write && r.read && m.writableFromAbove(name, roots) {
			continue
		}
		masked := r.read && !r.private && m.deniedBelow(reading, name)
		if masked {
			p.roots.Masked = append(p.roots.Masked, name)
		}
		if direct || r.read && !masked {
			p.roots.Direct = append(p.roots.Direct, Grant{Path: name, Write: direct})
		}
	}
}

func (m *matcher) writableFromAbove(name string, roots map[string]root) bool {
	for dir := name; dir != "/"; {
		dir = path.Dir(dir)
		if r := roots[dir]; r.private || r.write && r.read {
			return !r.private && m.check(Write, name).Permits() && m.readableBelow(dir)
		}
	}
	return false
}
