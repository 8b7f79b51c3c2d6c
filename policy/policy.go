// Package policy turns paddock's policy files into a plan, and answers what that plan permits.
//
// [Parse] reads one file, [Resolve] merges layers into a [Policy], and [Compile] joins that with
// [Facts] about a host into a [Plan]. Nothing here touches the file system or the network.
package policy

import (
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// Action is the answer of a rule or a posture.
type Action string

// Deny beats Ask, which beats Allow. Ask is open to the kernel and prompts in the agent.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

func (a Action) strictness() int {
	switch a {
	case Allow:
		return 0
	case Ask:
		return 1
	}
	return 2
}

// Class is the kind of act that a rule governs.
type Class string

// The classes. Protect marks the entries of the protected list, which stop writes and deletes.
const (
	Read    Class = "read"
	Write   Class = "write"
	Delete  Class = "delete"
	Net     Class = "net"
	Run     Class = "run"
	Protect Class = "protect"
)

func (c Class) isPath() bool { return c == Read || c == Write || c == Delete }

// Rule is one entry of a list in a policy file.
type Rule struct {
	Class   Class  `json:"class"`
	Action  Action `json:"action"`
	Pattern string `json:"pattern"`
	File    string `json:"file,omitempty"` // "" for a built-in rule
	Line    int    `json:"line,omitempty"`
	Role    string `json:"role,omitempty"`  // the role whose table holds the rule
	Layer   int    `json:"layer,omitempty"` // the position of its file among the layers
	// Bounded marks a rule inherited past an allow list that replaced the earlier grants. It still
	// prompts or permits a delete, but only where something else grants the path.
	Bounded bool `json:"bounded,omitempty"`
	// Matches holds what a wildcard that grants reading matched at launch, as real paths.
	Matches []string `json:"matches,omitempty"`
}

// listID is what an exception shares with the rules that it applies to.
type listID struct {
	class  Class
	action Action
	role   string
	layer  int
}

func (r Rule) list() listID { return listID{r.Class, r.Action, r.Role, r.Layer} }

func (r Rule) grants() bool { return r.Action != Deny && !r.Bounded }

func (r Rule) key() string {
	key := listKey(r.Class, r.Action)
	if r.Role != "" {
		return "roles." + r.Role + "." + key
	}
	return key
}

func listKey(c Class, a Action) string {
	switch c {
	case Protect:
		return "protect"
	case Net:
		return "network." + string(a)
	case Run:
		return "commands." + string(a)
	}
	return string(c) + "." + string(a)
}

// String gives the rule and its place, safe to print: write.deny "gen/**" (paddock.toml:7).
func (r Rule) String() string {
	return printable.Text(r.key()) + " " + strconv.Quote(r.Pattern) + " (" + place(r.File, r.Line) + ")"
}

func place(file string, line int) string {
	if file == "" {
		return "built in"
	}
	if line == 0 {
		return printable.Text(file)
	}
	return printable.Text(file) + ":" + strconv.Itoa(line)
}

// Decision is the answer to one question, with its reason.
type Decision struct {
	Action    Action `json:"action"`
	Protected bool   `json:"protected,omitempty"`
	Rule      string `json:"rule"`
	File      string `json:"file,omitempty"` // set when a rule in a file decided
	Line      int    `json:"line,omitempty"`
	Remedy    string `json:"remedy,omitempty"` // for a denial, a clause that says what would allow it
}

// Permits reports whether the act is open to the kernel: allowed, or left to the agent's prompt.
func (d Decision) Permits() bool { return d.Action == Allow || d.Action == Ask }

// Policy is the effect of all layers, for one role.
type Policy struct {
	Posture      Action     `json:"posture"`
	Strict       bool       `json:"strict,omitempty"`
	Role         string     `json:"role,omitempty"`
	Roles        []string   `json:"roles,omitempty"` // every role's name, sorted
	Orchestrator string     `json:"orchestrator,omitempty"`
	Rules        []Rule     `json:"rules,omitempty"`
	Exceptions   []Rule     `json:"exceptions,omitempty"` // the "!" entries, without the "!"
	Closed       []Class    `json:"closed,omitempty"`     // classes with an explicitly empty allow list
	Approve      []string   `json:"approve,omitempty"`    // the kinds of change to protected files that need no proposal
	OwnCaches    []string   `json:"own_caches,omitempty"` // the key caches; Facts.Caches has those that are shown
	Unprotect    []string   `json:"unprotect,omitempty"`
	Env          Env        `json:"env,omitzero"`
	Limits       Limits     `json:"limits,omitzero"`
	Network      Network    `json:"network,omitzero"`
	Git          Git        `json:"git,omitzero"`
	Keys         []Key      `json:"keys,omitempty"`
	Agents       AgentFiles `json:"agents,omitzero"`
	// Permits are the flags and answers whose effect the fields above include.
	Permits []Permit `json:"permits,omitempty"`
	// Registries are what "@registries" stands for on this host. Set them before Compile, if NamesRegistries.
	Registries []Registry `json:"registries,omitempty"`
	// Team holds each role that says who plays it, or how.
	Team map[string]Member `json:"team,omitempty"`
	// Layers is kept when another role may be asked for, or a layer may only narrow.
	Layers []*Document `json:"layers,omitempty"`
}

// ExceptionsTo returns the "!" entries of the list that r is in.
func (p *Policy) ExceptionsTo(r Rule) []Rule {
	var found []Rule
	for _, exception := range p.Exceptions {
		if exception.list() == r.list() {
			found = append(found, exception)
		}
	}
	return found
}

// Env says which variables the command gets beyond the minimal set.
type Env struct {
	Pass []string          `json:"pass,omitempty"` // names, in which * stands for any text
	Set  map[string]string `json:"set,omitempty"`
}

// Passes reports whether the host's variable of that name is handed in.
func (e Env) Passes(name string) bool {
	return slices.ContainsFunc(e.Pass, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}

// Limits bounds a run. Zero means no limit.
type Limits struct {
	Memory  int64         `json:"memory,omitempty"` // bytes
	CPUs    float64       `json:"cpus,omitempty"`
	Pids    int64         `json:"pids,omitempty"`
	Timeout time.Duration `json:"timeout_ns,omitempty"`
}

// Network holds the network settings that are not rules. In a Plan its paths are absolute.
type Network struct {
	Publish []int    `json:"publish,omitempty"`
	Sockets []string `json:"sockets,omitempty"`
	Shared  bool     `json:"shared,omitempty"` // the host's network, unfiltered
	CA      string   `json:"ca,omitempty"`     // a PEM file of further roots
}

// Key is a token that stays outside: the command gets a stand-in, and the proxy adds the real one.
type Key struct {
	Env        string `json:"env"`
	Host       string `json:"host"` // host or host:port
	BaseURLEnv string `json:"base_url_env,omitempty"`
	Path       string `json:"path,omitempty"`   // the base URL's path, such as /v1
	Header     string `json:"header,omitempty"` // a further header that may carry the token
}
