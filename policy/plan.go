package policy

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// Host is what a kernel allows, found by trying.
type Host struct {
	Kernel           string `json:"kernel"`
	LandlockABI      int    `json:"landlock_abi"`
	LandlockCause    string `json:"landlock_cause,omitempty"`
	Namespaces       bool   `json:"namespaces"`
	NamespacesCause  string `json:"namespaces_cause,omitempty"`
	NamespacesRemedy string `json:"namespaces_remedy,omitempty"`
	PIDNamespace     bool   `json:"pid_namespace"`
	Seccomp          bool   `json:"seccomp"`
	Broker           bool   `json:"broker"`
	BrokerCause      string `json:"broker_cause,omitempty"`
	Container        bool   `json:"container,omitempty"` // inside an OCI container, whose pid namespace ends the tree
}

// Facts is what Compile needs to know about the host. Paths are absolute, clean and literal.
type Facts struct {
	Host    Host   `json:"host"`
	Project string `json:"project"`
	Home    string `json:"home"` // the host's
	// System is read-only: system folders, toolchains, caches and the agent's program.
	System []string `json:"system,omitempty"`
	// Private is writable and paddock's own: nothing written there reaches the host's files.
	Private []string `json:"private,omitempty"`
	// HomeInPlace says that the sandbox has its private HOME at the path of the host's.
	HomeInPlace bool `json:"home_in_place,omitempty"`
	// HomeFolders are the person's own folders there, each as HomeFolder spells it. Those names stay the host's.
	HomeFolders []string `json:"home_folders,omitempty"`
	// Caches are the folders among System that the sandbox can add to, while the host's copy stays as it is.
	Caches []string `json:"caches,omitempty"`
	// GitDirs lie outside the project. They are readable, and writable when its .git would be.
	GitDirs   []string    `json:"git_dirs,omitempty"`
	Protected []Protected `json:"protected,omitempty"`
	// Worktrees are the repository's other work trees in the project. The protected list holds from the top of each too.
	Worktrees []string `json:"worktrees,omitempty"`
	// Workspaces are the patterns by which the project names its own packages, as npm and pnpm spell them.
	Workspaces []string `json:"workspaces,omitempty"`
	// Secrets are built-in denies below System, which the launcher can enforce on any host.
	Secrets []string `json:"secrets,omitempty"`
	// Redacted are the git configs, and the lists of MCP servers, that hold a credential. The broker shows them without it.
	Redacted []string `json:"redacted,omitempty"`
	// History is added once the plan is compiled, since finding it takes the plan.
	History History `json:"history,omitzero"`
	// Off is paddock's own folders. No rule opens them; only a Private or System entry inside does.
	Off []string `json:"off,omitempty"`
	// Volumes are a container's mounts of the host's files, whose changes its steward judges.
	Volumes []string `json:"volumes,omitempty"`
	// Links maps the literal part of a pattern to its real path, where the two differ.
	Links map[string]string `json:"links,omitempty"`
	// IgnoresCase says that the project or a denied path lies where a file has several spellings.
	IgnoresCase bool `json:"ignores_case,omitempty"`
	// Hosts are the agent's model and login hosts, as host:port. A deny rule beats them.
	Hosts []string   `json:"hosts,omitempty"`
	Agent AgentFacts `json:"agent,omitzero"`
}

// Locate places a path rule: base is its absolute literal start, and wildcard is the rest in
// doublestar's syntax, or "" for a rule that names one path. Braces give several results.
// Links are not followed.
func (f *Facts) Locate(r Rule, yield func(base, wildcard string)) {
	for _, pattern := range glob.Locate(r.Pattern, f.Project, f.Home) {
		yield(pattern.Base, strings.Join(pattern.Rest, "/"))
	}
}

// Grant is a Landlock rule: a path and what is below it, read-only or read-write.
type Grant struct {
	Path  string `json:"path"`
	Write bool   `json:"write,omitempty"`
}

// Plan is a policy compiled for one host. Treat it as read-only; its methods are then safe for
// concurrent use, and work after a round trip through JSON. A granted path need not exist.
type Plan struct {
	Version int `json:"version"`
	Policy  `json:"policy"`
	Facts   `json:"facts"`
	// Loopback holds the host's loopback ports that are reachable inside at the same address.
	Loopback    []netip.AddrPort `json:"loopback,omitempty"`
	Protections []Protection     `json:"protections"`
	// Outer is the run's plan, which also applies, when this one came from ForRole.
	Outer *Plan `json:"outer,omitempty"`

	roots   division
	matcher *matcher
}

// division sorts the granted roots by the layer that holds them. Enforcement describes its lists.
type division struct {
	Direct   []Grant  `json:"direct"`
	Masked   []string `json:"masked,omitempty"`
	Brokered []string `json:"brokered,omitempty"`
	Judged   []string `json:"judged,omitempty"`
}

// MarshalJSON writes each byte of a path that is not UTF-8 as the character U+10FF00 plus that byte.
func (p Plan) MarshalJSON() ([]byte, error) {
	return pathjson.Marshal(storedPlan{planFields(p), p.roots})
}

// planFields is a Plan without its methods.
type planFields Plan

type storedPlan struct {
	planFields
	division
}

// UnmarshalJSON reads a plan and makes it ready to answer.
func (p *Plan) UnmarshalJSON(data []byte) error {
	var read storedPlan
	err := pathjson.Unmarshal(data, &read)
	if read.Version > formatVersion {
		return fmt.Errorf("the plan has version %d and this paddock reads version %d; upgrade paddock", read.Version, formatVersion)
	}
	if err != nil {
		return err
	}
	*p = Plan(read.planFields)
	p.roots = read.division
	p.matcher = newMatcher(&p.Policy, &p.Facts)
	return nil
}

// match serves a Plan that was built by hand as well, slowly.
func (p *Plan) match() *matcher {
	if p.matcher == nil {
		return newMatcher(&p.Policy, &p.Facts)
	}
	return p.matcher
}

// bounded returns the stricter of d and what the run's own plan says.
func (p *Plan) bounded(d Decision, ask func(*Plan) Decision) Decision {
	if p.Outer != nil {
		if outer := ask(p.Outer); outer.Action.strictness() > d.Action.strictness() {
			return outer
		}
	}
	return d
}
