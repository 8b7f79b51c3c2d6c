package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/endpoint"
	"github.com/paddock-sandbox/paddock/policy/internal/flattoml"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// Operation is what a Permit opens.
type Operation string

// The operations, with what a Permit's Target is for each.
const (
	OpNet     Operation = "net"     // an entry of network.allow
	OpRead    Operation = "read"    // an absolute path, not a pattern
	OpWrite   Operation = "write"   // the same
	OpPort    Operation = "port"    // a port to publish
	OpEnv     Operation = "env"     // an entry of env.pass
	OpPush    Operation = "push"    // an entry of git.push
	OpApprove Operation = "approve" // an entry of approve
)

// Permit is one thing that a person has opened by hand: with a flag, or by answering a question.
// It only ever adds. Deny rules and the protected list beat it, and unlike an allow list it does not
// close the rest of the project.
type Permit struct {
	Operation Operation `json:"operation"`
	Target    string    `json:"target"`
	// Role is the role that it was given to. One for no role is inherited, as a policy's top level is.
	Role string `json:"role,omitempty"`
	// Source is shown in place of a rule's file and line.
	Source string `json:"source,omitempty"`
}

// permitLayer keeps the exceptions of every file away from the rules that permits add.
const permitLayer = -1

// Clean checks the target, and returns the permit with its one spelling.
func (p Permit) Clean() (Permit, error) {
	given, err := p.Target, error(nil)
	value := flattoml.Value{Kind: flattoml.String, Text: given}
	switch p.Operation {
	case OpNet:
		p.Target, err = new(parser).pattern(Rule{Class: Net, Action: Allow}, strings.TrimSpace(given), false)
	case OpRead, OpWrite:
		if p.Target = path.Clean(given); !path.IsAbs(given) || strings.ContainsRune(given, 0) || len(given) > maxPath {
			err = errors.New("it is not an absolute path; name a file or a folder")
		}
	case OpPort:
		var port int
		port, err = portValue(value)
		p.Target = strconv.Itoa(port)
	case OpEnv:
		if p.Target, err = variablePatternValue(value); err != nil {
			err = errors.New("name a variable, with letters, digits, _ and *, and export its value before the run")
			given, _, _ = strings.Cut(given, "=") // the value may be a secret
		}
	case OpPush:
		p.Target, err = branchValue(value)
	case OpApprove:
		err = checkApproval(given)
	default:
		return p, fmt.Errorf("%q cannot be allowed; use net, read, write or port", p.Operation)
	}
	if err != nil {
		return p, fmt.Errorf("%s %q: %s", p.Operation, given[:min(len(given), 200)], printable.Text(err.Error()))
	}
	return p, nil
}

const maxPath = 4095

// Words spells the permit as the arguments of `paddock allow`, quoted for a shell and safe to print.
func (p Permit) Words() string {
	return string(p.Operation) + " " + printable.Text(shellWord(p.Target))
}

// IsPath reports whether the target is a path.
func (p Permit) IsPath() bool { return p.Operation == OpRead || p.Operation == OpWrite }

// permit adds the permits that hold for the policy's role.
func (p *Policy) permit(layers []*Document, permits []Permit) error {
	for _, given := range permits {
		permit, err := given.Clean()
		if err != nil {
			return fmt.Errorf("%s: %w", printable.Text(given.Source), err)
		}
		if permit.Role != p.Role && (permit.Role != "" || replacesList(layers, p.Role, Class(permit.Operation))) {
			continue
		}
		p.Permits = append(slices.Clip(p.Permits), permit)
		rule := Rule{Class: Class(permit.Operation), Action: Allow, Pattern: permit.Target, File: permit.Source, Layer: permitLayer}
		switch permit.Operation {
		case OpRead, OpWrite:
			rule.Pattern = glob.Escape(permit.Target)
			fallthrough
		case OpNet:
			p.Rules = append(slices.Clip(p.Rules), rule)
		case OpPort:
			port, _ := strconv.Atoi(permit.Target)
			p.Network.Publish = union(slices.Clone(p.Network.Publish), []int{port})
		case OpPush:
			// A saved answer does not outlast the policy's own git.fetch.
			if p.Git.Fetch {
				p.Git.Push = append(slices.Clip(p.Git.Push), Branches{Pattern: permit.Target, Source: permit.Source})
			}
		case OpApprove:
			p.Approve = union(slices.Clone(p.Approve), []string{permit.Target})
		case OpEnv:
			p.Env.Pass = union(slices.Clone(p.Env.Pass), []string{permit.Target})
		}
	}
	return nil
}

// inheritedPermits are a run's permits as its subagents get them: unless their role has a list of its own.
func (p *Policy) inheritedPermits() []Permit {
	permits := slices.Clone(p.Permits)
	for i := range permits {
		permits[i].Role = ""
	}
	return permits
}

// replacesList reports whether a role has an allow list of its own for the class.
func replacesList(layers []*Document, role string, c Class) bool {
	return slices.ContainsFunc(layers, func(d *Document) bool {
		if s := d.roles[role]; s != nil {
			_, ok := s.allowLists[c]
			return ok || c == Class(OpPush) && s.git.replacesPush
		}
		return false
	})
}

// FromPermit reports whether a Permit, and not a policy file, made the rule.
func (r Rule) FromPermit() bool { return r.Layer == permitLayer }

// With returns the plan with one more permit for its role. A path must have no links in it.
func (p *Plan) With(permit Permit) (*Plan, error) {
	widened := p.Policy
	permit.Role = p.Role
	if err := widened.permit(nil, []Permit{permit}); err != nil {
		return nil, err
	}
	next := compile(&widened, p.Facts)
	next.Outer = p.Outer
	return next, nil
}

// Without returns the plan without the host or port that a permit opened, and whether one had.
func (p *Plan) Without(permit Permit) (*Plan, bool) {
	narrowed := p.Policy
	narrowed.Permits = slices.DeleteFunc(slices.Clone(p.Permits), func(held Permit) bool {
		return held.Operation == permit.Operation && held.Target == permit.Target
	})
	if len(narrowed.Permits) == len(p.Permits) || permit.Operation != OpNet && permit.Operation != OpPort {
		return p, false
	}
	narrowed.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r Rule) bool {
		return r.FromPermit() && r.Class == Class(permit.Operation) && r.Pattern == permit.Target
	})
	narrowed.Network.Publish = slices.DeleteFunc(slices.Clone(p.Network.Publish), func(port int) bool {
		return permit.Operation == OpPort && strconv.Itoa(port) == permit.Target
	})
	next := compile(&narrowed, p.Facts)
	next.Outer = p.Outer
	return next, true
}

// CheckPermit decides the act that a clean permit names. A group, or a host with a wildcard, is more than one act:
// it counts as allowed only if this very permit is in the plan.
func (p *Plan) CheckPermit(permit Permit) Decision {
	held := slices.ContainsFunc(p.Permits, func(other Permit) bool {
		return other.Operation == permit.Operation && other.Target == permit.Target
	})
	switch permit.Operation {
	case OpRead, OpWrite:
		return p.Check(Class(permit.Operation), permit.Target)
	case OpNet:
		rule, err := endpoint.ParseRule(permit.Target)
		if err != nil || strings.Contains(permit.Target, "*") || permit.Target == Registries {
			break
		}
		request := Request{Host: rule.Host, Port: cmp.Or(rule.Port, 443)}
		if method, place, isRequest := strings.Cut(permit.Target, " "); isRequest {
			_, path, _ := strings.Cut(place, "/")
			request.Method, request.Path = method, "/"+path
		}
		// That some requests may pass does not allow the whole host.
		if d := p.CheckRequest(request); !d.Permits() || request.Method != "" || !p.JudgesRequests(request.Host, request.Port) {
			return d
		}
	case OpPush:
		return p.CheckPush(permit.Target)
	case OpPort:
		port, _ := strconv.Atoi(permit.Target)
		held = slices.Contains(p.Network.Publish, port)
	}
	if held {
		return Decision{Action: Allow, Rule: permit.Words() + " is allowed"}
	}
	return Decision{Action: Deny, Rule: noRule}
}

// Liftable reports whether a denial is only for want of a rule, so that a Permit would lift it.
func (d Decision) Liftable() bool { return d.Action == Deny && d.Rule == noRule }

// WantedHost returns the entry of network.allow that a denial's remedy names, if it names one.
func (d Decision) WantedHost() (string, bool) {
	rest, ok := strings.CutPrefix(d.Remedy, "to allow it: "+listKey(Net, Allow)+" = [")
	quoted, _ := strconv.QuotedPrefix(rest)
	entry, err := strconv.Unquote(quoted)
	return entry, ok && err == nil
}

// Remedy says which line of a policy has the effect of the permit.
func (p *Plan) Remedy(permit Permit) string {
	if permit.IsPath() {
		return p.match().remedy(slices.Index(pathClasses[:], Class(permit.Operation)), permit.Target)
	}
	return p.match().allowLine(Net, permit.Target)
}
