package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// maxListed keeps the summary small enough for a prompt whatever the policy's size.
const maxListed = 40

// Summary describes the plan to the agent, in Markdown. No plan has no summary.
func (p *Plan) Summary() string {
	if p == nil {
		return ""
	}
	var s summary
	s.WriteString("# paddock sandbox\n\n" +
		"You are running in a paddock sandbox. File and network rules are enforced by the kernel, for every process you start. " +
		"Command rules are advisory: guard rails in the agent, not a kernel boundary. " +
		"A refusal is deliberate, so do not retry it another way; say what you need. " +
		"`paddock why read|write|delete|net|run|env TARGET` names the deciding rule. " +
		when(!p.Host.Container, "Where no rule decides, the person can widen this sandbox while it runs: ask them to run "+
			"`paddock allow net HOST`, `paddock allow read PATH`, `paddock allow write PATH` or `paddock allow port PORT` in another terminal, "+
			"or to answer in `paddock watch`. Then try again. You cannot run these yourself.") + "\n\n")
	s.item("Posture", []string{string(p.Posture)})
	if p.Role != "" {
		s.item("Your role", []string{p.Role})
	}
	p.summariseFiles(&s)
	p.summariseProtected(&s)
	p.summariseNetwork(&s)
	p.summariseGit(&s)
	p.summariseTeam(&s)
	s.WriteString("\n## Commands (advisory)\n\n")
	s.item("Allowed", p.patterns(Run, Allow))
	s.item("Ask first", p.patterns(Run, Ask))
	s.item("Denied", p.patterns(Run, Deny))
	s.item("Always denied", []string{"sudo", "rm -rf /", "rm -rf ~", "mkfs*", "dd if=*", "shutdown", "reboot"})
	var lost []string
	for _, protection := range p.Protections {
		if protection.State != Enforced {
			lost = append(lost, protection.Name)
		}
	}
	if len(lost) > 0 {
		s.WriteString("\nNot fully enforced in this run: " + strings.Join(lost, ", ") + ". Keep to the rules all the same.\n")
	}
	return s.String()
}

func (p *Plan) summariseFiles(s *summary) {
	m := p.match()
	state := "readable and writable"
	switch {
	case m.closed[reading]:
		state = "readable only where listed below"
	case m.projectWritable():
	case slices.ContainsFunc(m.grants, func(k *mark) bool { return k.kinds&grantsWrite != 0 }):
		state = "readable, and writable only where listed below"
	default:
		state = "read-only"
	}
	fmt.Fprintf(s, "\n## Files\n\nThe project %s is %s. The system and toolchains are read-only. "+
		"`$HOME` and `$TMPDIR` are writable and private to the sandbox.%s Everything else is hidden unless listed.\n\n", code(p.Project), state,
		when(!p.Check(Write, "/tmp").Permits(), " `/tmp` itself is closed."))
	for _, c := range pathClasses {
		s.item("May "+string(c), p.patterns(c, Allow))
		s.item("Ask before you "+string(c), p.patterns(c, Ask))
		s.item("May not "+string(c), p.patterns(c, Deny))
	}
}

func (p *Plan) summariseProtected(s *summary) {
	s.WriteString("\n## Protected files\n\n" +
		"Files that define what runs outside the sandbox, or that instruct you, cannot be created, changed or removed, and nor can git's hooks and config. " +
		"You cannot lift this. ")
	switch {
	case p.Host.Container:
		s.WriteString("If one must change, tell the person how. git cannot rewrite them either.")
	case !p.Host.Broker:
		s.WriteString("To change one, pipe its whole new content to `paddock propose PATH`, and tell the person to review it with `paddock proposals list`. " +
			"git cannot rewrite them either, so leave a switch, merge, pull or stash that touches one to the person.")
	default:
		s.WriteString("What you write to one, or pipe to `paddock propose PATH`, becomes a proposal: tell the person to review it with `paddock watch` or `paddock questions`. " +
			"git can check out the person's own versions, and set tracking and identity. " +
			"A package.json below the root can be edited, except for the scripts that run by themselves." +
			when(len(p.Approve) > 0, " You may add, remove and re-version plain registry dependencies."))
	}
	s.WriteString("\n\n")
	var names []string
	for _, e := range p.builtIn() {
		if e.depth == atRoot {
			names = append(names, e.pattern)
		}
	}
	s.item("Built in, at the project's root", names)
	s.item("Built in, in every folder but those of dependencies", p.ProtectedBelow())
	s.item("By the policy", p.patterns(Protect, Deny))
	s.item("Unprotected for this run", p.Unprotect)
}

func (p *Plan) summariseNetwork(s *summary) {
	s.WriteString("\n## Network\n\n")
	if p.Network.Shared {
		s.WriteString("The host's network is shared, unfiltered.\n")
		return
	}
	s.WriteString("Only the hosts listed here are reachable, through the proxy that the environment names.\n\n")
	s.item("Allowed", append(p.patterns(Net, Allow), p.Hosts...))
	s.item("Denied", p.patterns(Net, Deny))
	var ports []string
	for _, port := range p.Network.Publish {
		ports = append(ports, fmt.Sprint(port))
	}
	s.item("Your ports that the person can reach", ports)
}

func (p *Policy) patterns(c Class, a Action) []string {
	var patterns []string
	collect := func(rules []Rule, prefix string) {
		for _, r := range rules {
			if r.Class == c && r.Action == a {
				patterns = append(patterns, prefix+r.Pattern)
			}
		}
	}
	collect(p.Rules, "")
	collect(p.Exceptions, "!")
	return patterns
}

type summary struct{ strings.Builder }

func (s *summary) item(label string, values []string) {
	if len(values) == 0 {
		return
	}
	var spans []string
	for _, value := range values[:min(len(values), maxListed)] {
		spans = append(spans, code(value))
	}
	if len(values) > maxListed {
		spans = append(spans, fmt.Sprintf("and %d more (see `paddock plan`)", len(values)-maxListed))
	}
	s.WriteString("- " + label + ": " + strings.Join(spans, ", ") + "\n")
}

// code makes a Markdown span that no text can break out of.
func code(text string) string {
	if len(text) > 200 {
		text = text[:200] + "..."
	}
	text, fence := printable.Text(text), "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
